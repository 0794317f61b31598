/** What a kubeconfig's user adds to a request: the client library's part, and what it lacks of kubectl's. */
import { readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import type { RequestOptions } from 'node:https';
import { resolve } from 'node:path';
import type { Cluster, KubeConfig, User } from '@kubernetes/client-node';
import { z } from 'zod';
import type { Clock } from './clock.js';
import { messageOf, SetupError } from './errors.js';
import { ExecPlugin, execSchema } from './exec-plugin.js';

export interface Credentials extends RequestOptions {
  /** To be called if the server answers 401. */
  onUnauthorized?: () => void;
}

/** The cluster and the user of a context. */
export interface Login {
  cluster: Cluster;
  user: User;
  /** The same two as they are written, with the fields that the library drops. */
  written: { cluster?: unknown; user?: unknown };
  /** Where the user's relative paths start. */
  folder: string;
}

const names = z.array(z.string());
const userSchema = z
  .object({
    tokenFile: z.string().nullish(),
    exec: execSchema.nullish(),
    as: z.string().nullish(),
    'as-uid': z.string().nullish(),
    'as-groups': names.nullish(),
    'as-user-extra': z.record(z.string(), names).nullish(),
  })
  .refine(
    (user) =>
      user.as ||
      !(user['as-uid'] || user['as-groups']?.length || Object.keys(user['as-user-extra'] ?? {}).length),
    { path: ['as'], message: 'a user name is needed with as-uid, as-groups or as-user-extra' },
  );

const extensionsSchema = z.object({
  extensions: z.array(z.object({ name: z.string(), extension: z.unknown().optional() })),
});

function readUser({ user, written }: Login): z.infer<typeof userSchema> {
  const { data, error } = userSchema.safeParse(written.user ?? {});
  if (data) return data;
  const faults = error.issues.map(({ path, message }) => `${z.core.toDotPath(path)}: ${message}`);
  throw new SetupError(`cannot read the kubeconfig's user "${user.name}": ${faults.join('; ')}`);
}

function impersonationHeaders(user: z.infer<typeof userSchema>): Record<string, string[]> {
  const headers: Record<string, string[]> = {};
  const add = (name: string, values: string[]): void => {
    // Node.js sends one byte for each character, and the server reads UTF-8.
    headers[`Impersonate-${name}`] = values.map((value) => Buffer.from(value).toString('latin1'));
  };
  if (user.as) add('User', [user.as]);
  if (user['as-uid']) add('Uid', [user['as-uid']]);
  if (user['as-groups']) add('Group', user['as-groups']);
  for (const [key, values] of Object.entries(user['as-user-extra'] ?? {}))
    add(`Extra-${encodeURIComponent(key).replaceAll('(', '%28').replaceAll(')', '%29')}`, values);
  return headers;
}

function clusterInfo({ cluster, written }: Login): object {
  const extensions = extensionsSchema.safeParse(written.cluster).data?.extensions;
  return {
    server: cluster.server,
    'tls-server-name': cluster.tlsServerName,
    'insecure-skip-tls-verify': cluster.skipTLSVerify || undefined,
    'certificate-authority-data': cluster.caFile ? readFileSync(cluster.caFile, 'base64') : cluster.caData,
    'proxy-url': cluster.proxyUrl,
    config: extensions?.find(({ name }) => name === 'client.authentication.k8s.io/exec')?.extension ?? null,
  };
}

export interface Authenticator {
  /** Certificates, headers and an agent, as they are now: tokens and certificates rotate. */
  credentials(): Promise<Credentials>;
  /** The user has credentials, but the server speaks plain HTTP. */
  credentialsWithheld?: boolean;
}

/** `config` is an empty one, which this takes over. */
export function authenticatorFor(
  login: Login,
  config: KubeConfig,
  { proxy, env, clock }: { proxy: URL | undefined; env: NodeJS.ProcessEnv; clock: Clock },
): Authenticator {
  const { cluster, user, folder } = login;
  const fields = readUser(login);
  const { tokenFile, exec } = fields;
  const impersonation = impersonationHeaders(fields);
  const secure = cluster.server.startsWith('https:');
  const hasOwn = Boolean(tokenFile || user.token || user.username || user.certFile || user.certData);
  const plugin =
    secure && exec && !hasOwn
      ? new ExecPlugin({ exec, folder, clusterInfo: () => clusterInfo(login), env, clock })
      : undefined;
  config.loadFromClusterAndUser(
    // kubectl accepts plain HTTP, as `kubectl proxy` serves it. The library does only with this setting.
    { ...cluster, proxyUrl: proxy?.href, skipTLSVerify: cluster.skipTLSVerify || !secure },
    secure ? { ...user, exec: undefined, impersonateUser: undefined } : { name: user.name },
  );

  async function gather(): Promise<Credentials> {
    const headers: Record<string, string | string[]> = { ...impersonation };
    // Go trusts any certificate of a bundle, and Node.js by default only a root.
    const options: Credentials = { headers, allowPartialTrustChain: true };
    if (plugin) {
      const status = await plugin.credential();
      if (status.token) headers.Authorization = `Bearer ${status.token}`;
      options.cert = status.clientCertificateData || undefined;
      options.key = status.clientKeyData || undefined;
      options.onUnauthorized = () => plugin.forget(status);
    }
    await config.applyToHTTPSOptions(options);
    if (secure && tokenFile)
      headers.Authorization = `Bearer ${(await readFile(resolve(folder, tokenFile), 'utf8')).trim()}`;
    return options;
  }

  return {
    credentialsWithheld: !secure && Boolean(hasOwn || exec || user.authProvider),
    credentials: () =>
      gather().catch((error: unknown) => {
        const cause = messageOf(error).trim().split('\n')[0];
        throw new SetupError(
          `cannot get credentials for ${cluster.server} (${cause}): check the kubeconfig's user`,
        );
      }),
  };
}
