/** Reads pods' deletion costs, and stops their rewriting half-way, which otherwise takes a second. */
import type { V1Pod } from '@kubernetes/client-node';
import { DELETION_COST, SEAT } from '../../src/api/annotations.js';
import { COST_BASE, OLD_COST_BASE } from '../../src/seats/seating.js';
import type { Api } from '../support/api.js';
import { until } from '../support/until.js';

const NAME = 'hold-old-costs';

export const seatOf = ({ metadata }: V1Pod): number => Number(metadata?.annotations?.[SEAT]);
const costOf = ({ metadata }: V1Pod): number => Number(metadata?.annotations?.[DELETION_COST]);

/**
 * One letter a pod, from the last to leave to the first: `o` for its seat's old cost, `n` for the new one, and `?` for
 * any other, or for a pod that would leave before one in a later seat.
 */
export function costsOf(pods: readonly V1Pod[]): string {
  const letters = { [OLD_COST_BASE]: 'o', [COST_BASE]: 'n' };
  return pods
    .toSorted((a, b) => costOf(b) - costOf(a))
    .map((pod, index, all) => {
      const isInOrder = index === 0 || seatOf(all[index - 1]) < seatOf(pod);
      return (isInOrder && letters[costOf(pod) + seatOf(pod)]) || '?';
    })
    .join('');
}

/** Has the API server refuse to rewrite the costs of an app's seats up to that of `last`. Returns what ends that. */
export async function holdOldCosts(api: Api, last: V1Pod): Promise<() => Promise<void>> {
  const { name, namespace, labels } = last.metadata;
  const [before, after] = ['oldObject', 'object'].map(
    (object) => `int(${object}.metadata.?annotations['${DELETION_COST}'].orValue('0'))`,
  );
  const held = COST_BASE - seatOf(last);
  const expression = `${before} - ${after} != ${OLD_COST_BASE - COST_BASE} || ${after} < ${held}`;
  const matchConstraints = {
    objectSelector: { matchLabels: { app: labels.app } },
    resourceRules: [{ apiGroups: [''], apiVersions: ['v1'], operations: ['UPDATE'], resources: ['pods'] }],
  };
  const common = { apiVersion: 'admissionregistration.k8s.io/v1', metadata: { name: NAME } };
  const binding = 'ValidatingAdmissionPolicyBinding';
  await api.createAll([
    {
      ...common,
      kind: 'ValidatingAdmissionPolicy',
      spec: { matchConstraints, validations: [{ expression }] },
    },
    { ...common, kind: binding, spec: { policyName: NAME, validationActions: ['Deny'] } },
  ]);
  const path = `/api/v1/namespaces/${namespace}/pods/${name}`;
  const body = { metadata: { annotations: { [DELETION_COST]: String(held) } } };
  await until('the API server to refuse a rewrite', () =>
    api.client.json({ method: 'PATCH', path, query: { dryRun: 'All' }, body }).then(
      () => false,
      (error) => String(error).includes(NAME),
    ),
  );
  return () => api.delete(binding, NAME);
}
