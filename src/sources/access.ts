/** Turns a failure to read the cluster into one line that says what to do. */
import type { ApiClient } from '../kube/client.js';
import { hasStatus, messageOf, SetupError } from '../kube/errors.js';
import type { Source } from '../kube/list.js';
import { pathOf } from '../kube/resource.js';
import { RESOURCES } from '../objects/resources.js';
import type { ClusterState } from '../state/cluster-state.js';

const WITHHELD =
  "the kubeconfig's credentials are not sent to an http:// server, so give its https:// address";

const CUSTOM = [RESOURCES.groups, RESOURCES.policies, RESOURCES.clusterPolicies];

/** A list was forbidden. The client may still be allowed to read something else. */
export class MissingRights extends SetupError {
  constructor(
    message: string,
    readonly client: ApiClient,
  ) {
    super(message);
  }
}

export function remedyFor(error: unknown, { client, resource, namespace }: Source): string | undefined {
  const { server, credentialsWithheld } = client.connection;
  if (hasStatus(error, 401)) {
    const remedy = credentialsWithheld
      ? WITHHELD
      : "renew the kubeconfig's credentials, or choose another --context";
    return `${server} refused the login: ${remedy}`;
  }
  if (hasStatus(error, 403)) {
    const scope = resource.namespaced && namespace ? `in namespace ${namespace}` : 'across the cluster';
    const remedy = `grant list and watch on ${resource.plural} ${scope} (${error.message})`;
    // Behind `kubectl proxy`, which logs in by itself, the rights may really be missing.
    return `missing rights: ${credentialsWithheld ? `${WITHHELD}, or ` : ''}${remedy}`;
  }
  if (hasStatus(error, 404) && CUSTOM.includes(resource))
    return `the ${resource.apiVersion} ${resource.kind} CRD is not installed: kubectl apply -f charts/kube-apportion/crds/`;
  if (error instanceof Error && 'code' in error && /CERT|UNABLE_TO_VERIFY/.test(String(error.code)))
    return `cannot trust ${server} (${messageOf(error)}): check the kubeconfig's certificate-authority`;
  return undefined;
}

/** Undefined for a failure that may pass by itself, such as a refused connection. */
function asSetupError(error: unknown, source: Source): SetupError | undefined {
  if (error instanceof SetupError) return error;
  const remedy = remedyFor(error, source);
  if (!remedy) return undefined;
  return hasStatus(error, 403) ? new MissingRights(remedy, source.client) : new SetupError(remedy);
}

/** For a command, which does not try again. */
export function readFailure(error: unknown, source: Source): SetupError {
  const { server, proxy } = source.client.connection;
  const route = proxy ? `${server} through the proxy ${proxy}` : server;
  const cause = `cannot read ${source.resource.plural} from ${route}: ${messageOf(error)}`;
  return asSetupError(error, source) ?? new SetupError(cause);
}

/** Tries a small list of each resource that is needed. Throws a SetupError if trying again cannot help. */
export async function checkAccess(
  state: ClusterState,
  client: ApiClient,
  signal: AbortSignal,
): Promise<void> {
  for (const { resource } of state.stores) {
    if (resource.optional) continue;
    await client.json({ path: pathOf(resource), query: { limit: '1' }, signal }).catch((error: unknown) => {
      throw asSetupError(error, { client, resource }) ?? error;
    });
  }
}
