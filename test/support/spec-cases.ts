/** Manifests with the verdict that both the CRDs and the file loader must give: null, or the field at fault. */
import { clusterPolicy, type Json, type KubeObject, nodeGroup, policy } from './objects.js';

const entries = (...staticWeightList: Json[]): KubeObject =>
  policy('case', {}, { placement: { staticWeightList } });
const entry = (fields: Json): KubeObject => entries({ nodeGroupNames: ['a'], weight: 1, ...fields });
const spec = (fields: Json): KubeObject => policy('case', undefined, fields);
const expression = (fields: Json): KubeObject =>
  nodeGroup('case', { matchExpressions: [{ key: 'k', ...fields }] });
const overrides = (podOverrides: Json): KubeObject => nodeGroup('case', { podOverrides });
const toleration = (fields: Json): KubeObject => overrides({ tolerations: [fields] });
const many = (count: number, each: number): KubeObject =>
  entries(
    ...Array.from({ length: count }, (_, i) => ({
      weight: 1,
      nodeGroupNames: Array.from({ length: each }, (_, j) => `g${i}-${j}`),
    })),
  );

export const SPEC_CASES: Record<string, [KubeObject, string | null]> = {
  'a plain policy': [policy('case'), null],
  'a cluster policy': [
    clusterPolicy('case', undefined, { namespaceSelector: { matchLabels: { a: 'b' } } }),
    null,
  ],
  'a cluster policy without a namespace selector': [
    clusterPolicy('case', undefined, { namespaceSelector: undefined }),
    'namespaceSelector',
  ],
  'a namespace selector without values': [
    clusterPolicy('case', undefined, {
      namespaceSelector: { matchExpressions: [{ key: 'k', operator: 'In' }] },
    }),
    'values',
  ],
  'a namespaced policy with a namespace selector': [spec({ namespaceSelector: {} }), 'namespaceSelector'],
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
        placement: { whenFull: 'Spill', spillAfterSeconds: 5, spillEarly: false, spillOnScaleUp: true },
        rebalance: { strategy: 'Surge', maxUnavailable: 2, retryAfterSeconds: 60 },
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
  'spillEarly in words': [spec({ placement: { spillEarly: 'never' } }), 'spillEarly'],
  'spillOnScaleUp in words': [spec({ placement: { spillOnScaleUp: 'always' } }), 'spillOnScaleUp'],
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
  'an unknown strategy': [spec({ rebalance: { strategy: 'surge' } }), 'strategy'],
  'a retry without a wait': [spec({ rebalance: { retryAfterSeconds: 0 } }), 'retryAfterSeconds'],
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
  'inject by affinity': [spec({ inject: 'NodeAffinity' }), null],
  'inject by scheduler': [spec({ inject: 'SchedulerName' }), null],
  'an unknown inject': [spec({ inject: 'nodeAffinity' }), 'inject'],
  'every override': [
    overrides({
      tolerations: [
        { key: 'cloud.example/spot', value: 'true', effect: 'NoExecute', tolerationSeconds: 30 },
        { key: '', operator: 'Exists', value: '' },
      ],
      labels: { 'cost.example/centre': 'spot', empty: '' },
      annotations: { Note: 'any: "text"' },
      imageRegistry: 'mirror.example:5000/hub',
    }),
    null,
  ],
  'a toleration of nothing': [toleration({}), 'must be Exists without a key'],
  'a toleration of any value, with a value': [
    toleration({ key: 'k', operator: 'Exists', value: 'v' }),
    'left out for Exists',
  ],
  'a time limit without NoExecute': [toleration({ key: 'k', tolerationSeconds: 1 }), 'must be NoExecute'],
  'a whole taint as the key': [toleration({ key: 'spot=true:NoSchedule' }), 'key'],
  'an unknown effect': [toleration({ key: 'k', effect: 'noSchedule' }), 'effect'],
  'a label key with a space': [overrides({ labels: { 'cost centre': 'a' } }), 'must be a name'],
  'a label value with a space': [overrides({ labels: { a: 'cost centre' } }), 'labels.a'],
  'an annotation key with two slashes': [overrides({ annotations: { 'a/b/c': '' } }), 'must be a name'],
  'too many labels': [
    overrides({ labels: Object.fromEntries(Array.from({ length: 65 }, (_, i) => [`k${i}`, ''])) }),
    'at most 64',
  ],
  'a registry given as a URL': [overrides({ imageRegistry: 'https://mirror.example' }), 'imageRegistry'],
  'a registry that would be read as a user': [overrides({ imageRegistry: 'mirror' }), 'imageRegistry'],
  'an override that pods do not allow': [overrides({ env: {} }), 'env'],
};
