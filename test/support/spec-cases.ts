/** Manifests with the verdict that both the CRDs and the file loader must give: null, or the field at fault. */
import { type Json, type KubeObject, nodeGroup, policy } from './objects.js';

const entries = (...staticWeightList: Json[]): KubeObject =>
  policy('case', {}, { placement: { staticWeightList } });
const entry = (fields: Json): KubeObject => entries({ nodeGroupNames: ['a'], weight: 1, ...fields });
const spec = (fields: Json): KubeObject => policy('case', undefined, fields);
const expression = (fields: Json): KubeObject =>
  nodeGroup('case', { matchExpressions: [{ key: 'k', ...fields }] });
const many = (count: number, each: number): KubeObject =>
  entries(
    ...Array.from({ length: count }, (_, i) => ({
      weight: 1,
      nodeGroupNames: Array.from({ length: each }, (_, j) => `g${i}-${j}`),
    })),
  );

export const SPEC_CASES: Record<string, [KubeObject, string | null]> = {
  'a plain policy': [policy('case'), null],
  'every field': [
    policy(
      'case',
      { 'a+b': { weight: 0, minReplicas: 2, maxReplicas: 2 }, c: 2 ** 31 },
      {
        resourceSelectors: [
          {
            apiVersion: 'apps/v1',
            kind: 'Deployment',
            namespace: 'x',
            labelSelector: { matchLabels: { a: 'b' } },
          },
        ],
        placement: { whenFull: 'Spill', spillAfterSeconds: 5 },
        rebalance: { maxUnavailable: 2 },
      },
    ),
    null,
  ],
  'null fields': [entry({ minReplicas: null }), null],
  'the largest policy': [many(100, 2), null],
  'the largest pools': [many(10, 20), null],
  'too many entries': [many(101, 1), 'staticWeightList'],
  'too many groups': [many(67, 3), 'staticWeightList'],
  'too large a pool': [many(1, 21), 'nodeGroupNames'],
  'no entries': [entries(), 'staticWeightList'],
  'no groups': [entry({ nodeGroupNames: [] }), 'nodeGroupNames'],
  'no weight': [entry({ weight: undefined }), 'weight'],
  'a negative weight': [entry({ weight: -1 }), 'weight'],
  'a fractional weight': [entry({ weight: 0.5 }), 'weight'],
  'a weight in quotes': [entry({ weight: '1' }), 'weight'],
  'a negative minimum': [entry({ minReplicas: -1 }), 'minReplicas'],
  'a fractional maximum': [entry({ maxReplicas: 1.5 }), 'maxReplicas'],
  'a huge maximum': [entry({ maxReplicas: 2 ** 31 }), 'maxReplicas'],
  'all weights zero': [entry({ weight: 0 }), 'at least one weight'],
  'a group in two entries': [policy('case', { a: 1, 'b+a': 1 }), 'twice'],
  'a group twice in one entry': [policy('case', { 'a+a': 1 }), 'nodeGroupNames'],
  'a minimum above the maximum': [entry({ minReplicas: 3, maxReplicas: 2 }), 'above maxReplicas'],
  'a misspelt field': [entry({ minReplica: 3 }), 'minReplica'],
  'no selectors': [spec({ resourceSelectors: [] }), 'resourceSelectors'],
  'a selector without a kind': [spec({ resourceSelectors: [{ apiVersion: 'apps/v1' }] }), 'kind'],
  'no placement': [spec({ placement: undefined }), 'placement'],
  'an unknown whenFull': [spec({ placement: { whenFull: 'spill' } }), 'whenFull'],
  'a negative delay': [spec({ placement: { spillAfterSeconds: -1 } }), 'spillAfterSeconds'],
  'an empty rebalance': [spec({ rebalance: {} }), null],
  'a rebalance of nothing': [spec({ rebalance: { maxUnavailable: 0 } }), 'maxUnavailable'],
  'a name in capitals': [policy('Case'), 'metadata.name'],
  'an empty group': [nodeGroup('case', {}), null],
  'a group of every kind of member': [
    nodeGroup('case', { nodes: ['a'], matchLabels: { constructor: '' } }),
    null,
  ],
  'a label that is a number': [nodeGroup('case', { matchLabels: { a: 1 } }), 'matchLabels'],
  Exists: [expression({ operator: 'Exists' }), null],
  'Exists with values': [expression({ operator: 'Exists', values: ['a'] }), 'values'],
  'In without values': [expression({ operator: 'In', values: [] }), 'values'],
  'an unknown operator': [expression({ operator: 'Gt', values: ['1'] }), 'operator'],
};
