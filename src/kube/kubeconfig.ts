/** Finds the cluster and the credentials as kubectl would, else those of the pod that we run in. */
import { existsSync, readFileSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import type { KubeConfig } from '@kubernetes/client-node';
import { z } from 'zod';
import type { Clock } from './clock.js';
import { type Authenticator, authenticatorFor, type Login } from './credentials.js';
import { messageOf, SetupError } from './errors.js';
import { proxyFor } from './proxy.js';
import { yamlDocuments } from './yaml.js';

export interface ConfigSources {
  /** A file that was asked for by name, and so must exist. */
  file?: string;
  /** Files that are merged if they exist; the first to define a name wins. */
  searched: readonly string[];
  context?: string;
  /** Set inside a pod. */
  inCluster?: { server: string; serviceAccountDir: string };
  /** It names proxies, and credential plugins inherit it. */
  env: NodeJS.ProcessEnv;
}

export interface Connection extends Authenticator {
  server: string;
  /** The proxy on the way to it, without its password. */
  proxy?: string;
  /** The context's namespace. */
  namespace: string;
  /** The namespace of the pod that we run in, if its credentials are used. */
  podNamespace?: string;
}

const NO_CLUSTER =
  'no cluster configured: pass --kubeconfig FILE, set KUBECONFIG, or read files with --from PATH';

const entriesSchema = z.array(z.record(z.string(), z.unknown()).catch({})).catch([]);
const writtenSchema = z.object({ clusters: entriesSchema, users: entriesSchema });

/** A file's entries as they are written, and its folder. */
type Written = z.infer<typeof writtenSchema> & { folder: string };

type Context = Login & { namespace?: string };

/** Adds a file to `config`. An empty file gives nothing. */
function mergeFile(config: KubeConfig, part: KubeConfig, file: string): Written[] {
  try {
    const [read] = yamlDocuments(legacyHookDecode(readFileSync(file)));
    const document = read?.();
    if (!document) return [];
    const folder = dirname(resolve(file));
    part.loadFromString(JSON.stringify(document), { onInvalidEntry: 'filter' });
    part.makePathsAbsolute(folder);
    // Look-ups return the first match, so appending lets the earlier file win.
    config.clusters.push(...part.clusters);
    config.users.push(...part.users);
    config.contexts.push(...part.contexts);
    config.currentContext ||= part.currentContext;
    return [{ ...writtenSchema.catch({ clusters: [], users: [] }).parse(document), folder }];
  } catch (error) {
    throw new SetupError(`cannot read kubeconfig ${file}: ${messageOf(error).split('\n')[0]}`);
  }
}

function loginOf(config: KubeConfig, files: Written[], name: string): Context {
  if (!name && config.contexts.length === 0) throw new SetupError(NO_CLUSTER);
  const context = config.getContextObject(name);
  if (!context) {
    const known = config.contexts.map(({ name }) => name).join(', ') || 'none';
    const missing = name ? `context "${name}"` : 'current-context';
    throw new SetupError(`the kubeconfig has no ${missing}: pass one of ${known} to --context`);
  }
  const cluster = config.getCluster(context.cluster);
  if (!cluster)
    throw new SetupError(
      `the kubeconfig has no server for cluster "${context.cluster}" of context "${name}"`,
    );
  if (!URL.canParse(cluster.server) || !/^https?:/.test(cluster.server)) {
    throw new SetupError(`the kubeconfig's server "${cluster.server}" must be an http or https URL`);
  }
  const isUser = (entry: Record<string, unknown>): boolean => entry.name === context.user;
  const userFile = files.find(({ users }) => users.some(isUser));
  return {
    cluster,
    // The library applies a cluster's CA only when there is a user.
    user: config.getUser(context.user) ?? { name: context.user },
    written: {
      cluster: files.flatMap(({ clusters }) => clusters).find((entry) => entry.name === cluster.name)
        ?.cluster,
      user: userFile?.users.find(isUser)?.user,
    },
    folder: userFile?.folder ?? '',
    namespace: context.namespace,
  };
}

async function podLogin(server: string, folder: string): Promise<Context> {
  return {
    cluster: { name: 'pod', server, caFile: join(folder, 'ca.crt'), skipTLSVerify: false },
    user: { name: 'pod' },
    written: { user: { tokenFile: 'token' } },
    folder,
    namespace: (await readFile(join(folder, 'namespace'), 'utf8').catch(() => undefined))?.trim(),
  };
}

export async function loadConnection(sources: ConfigSources, clock: Clock): Promise<Connection> {
  const { file, searched, context, inCluster, env } = sources;
  const files = file ? [file] : searched.filter((path) => existsSync(path));
  if (files.length === 0 && !inCluster) throw new SetupError(NO_CLUSTER);

  // The import takes most of a second, which commands that read files should not pay. The package's index takes half
  // as long again, so this names one module, and package.json holds the package to a version that has it.
  const library = await import('@kubernetes/client-node/dist/config.js');
  const config = new library.KubeConfig();
  const written = files.flatMap((path) => mergeFile(config, new library.KubeConfig(), path));
  const pod = files.length === 0 && !context ? inCluster : undefined;
  const login = pod
    ? await podLogin(pod.server, pod.serviceAccountDir)
    : loginOf(config, written, context || config.currentContext);
  const { server, proxyUrl } = login.cluster;
  // A proxy that is injected into every pod is for the way out of the cluster.
  const proxy = pod ? undefined : proxyFor(new URL(server), proxyUrl, env);
  return {
    server: server.replace(/\/+$/, ''),
    proxy: proxy && `${proxy.protocol}//${proxy.host}`,
    namespace: login.namespace ?? 'default',
    podNamespace: pod && login.namespace,
    ...authenticatorFor(login, new library.KubeConfig(), { proxy, env, clock }),
  };
}
