import type { Api } from './api.js';
import type { Kubelet } from './kubelet.js';
import { inParallel, until } from './until.js';

/** Takes away a group's nodes. Kubernetes would delete their pods too, but only after about a minute. */
export async function removeNodes(api: Api, kubelet: Kubelet, group: string): Promise<void> {
  const nodes = await api.list('Node', { labelSelector: `group=${group}` });
  const names = nodes.map(({ metadata }) => metadata.name);
  await inParallel(names, (name) => api.delete('Node', name));
  const lost = [...kubelet.pods.values()].filter(({ spec }) => names.includes(spec?.nodeName ?? ''));
  await inParallel(lost, ({ metadata }) =>
    api.in(metadata?.namespace ?? '').delete('Pod', metadata?.name ?? '', { gracePeriodSeconds: 0 }),
  );
  await until('the pods to go', () => lost.every(({ metadata }) => !kubelet.pods.has(metadata?.uid ?? '')));
}
