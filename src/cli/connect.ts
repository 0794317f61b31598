import { existsSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, join } from 'node:path';
import { systemClock } from '../kube/clock.js';
import { type Connection, loadConnection } from '../kube/kubeconfig.js';
import { hostInUrl } from '../kube/text.js';
import type { SourceOptions } from './options.js';

const SERVICE_ACCOUNT_DIR = '/var/run/secrets/kubernetes.io/serviceaccount';

export function connect({ kubeconfig, context }: SourceOptions): Promise<Connection> {
  const { KUBECONFIG, KUBERNETES_SERVICE_HOST: host, KUBERNETES_SERVICE_PORT: port = '443' } = process.env;
  const inPod = host && existsSync(join(SERVICE_ACCOUNT_DIR, 'token'));
  const sources = {
    file: kubeconfig,
    searched: KUBECONFIG ? KUBECONFIG.split(delimiter).filter(Boolean) : [join(homedir(), '.kube', 'config')],
    context,
    inCluster: inPod
      ? { server: `https://${hostInUrl(host)}:${port}`, serviceAccountDir: SERVICE_ACCOUNT_DIR }
      : undefined,
    env: process.env,
  };
  return loadConnection(sources, systemClock);
}
