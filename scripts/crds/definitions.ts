/** The CRDs, from the schemas in src/api. */
import { stringify } from 'yaml';
import type { z } from 'zod';
import { nodeGroupSpecSchema, nodeGroupStatusSchema } from '../../src/api/node-group.js';
import { clusterPolicyStatusSchema, policyStatusSchema } from '../../src/api/policy-status.js';
import { clusterPolicySpecSchema, policySpecSchema } from '../../src/api/policy.js';
import type { Resource } from '../../src/kube/resource.js';
import { RESOURCES } from '../../src/objects/resources.js';
import { specOf, statusOf } from './schema.js';

export const FOLDER = 'charts/kube-apportion/crds';

interface Definition {
  resource: Resource;
  shortName: string;
  description: string;
  spec: z.ZodType;
  status: z.ZodType;
  columns: object[];
}

/** One of priority 1 is shown only by `-o wide`. */
const column = (name: string, type: string, jsonPath: string, priority?: 1): object => ({
  name,
  type,
  jsonPath,
  priority,
});

const policyColumns = (workloadsPriority?: 1): object[] => [
  column('Balanced', 'string', '.status.conditions[?(@.type=="Balanced")].status'),
  column('Split', 'string', '.status.split'),
  column('Waiting', 'integer', '.status.waiting'),
  column('Misplaced', 'integer', '.status.misplaced'),
  column('Workloads', 'integer', '.status.workloadCount', workloadsPriority),
  column('Message', 'string', '.status.conditions[?(@.status=="False")].message', 1),
];

const DEFINITIONS: Definition[] = [
  {
    resource: RESOURCES.groups,
    shortName: 'ng',
    description: 'A named set of nodes, to which a PropagationPolicy can give a weight.',
    spec: nodeGroupSpecSchema,
    status: nodeGroupStatusSchema,
    columns: [
      column('Nodes', 'integer', '.status.nodeCount'),
      column('Ready', 'integer', '.status.readyNodeCount'),
      column('Available', 'string', '.status.conditions[?(@.type=="Available")].status'),
      column('Short-For', 'date', '.status.shortages[0].since'),
      column('Source', 'string', '.status.shortages[0].source'),
      // A date column cannot show the future.
      column('Next-Probe', 'string', '.status.shortages[0].retryAt'),
      column('Message', 'string', '.status.conditions[?(@.status=="False")].message', 1),
    ],
  },
  {
    resource: RESOURCES.policies,
    shortName: 'pp',
    description: 'Splits the replicas of each workload that it selects over node groups, by weight.',
    spec: policySpecSchema,
    status: policyStatusSchema,
    columns: policyColumns(1),
  },
  {
    resource: RESOURCES.clusterPolicies,
    shortName: 'cpp',
    description:
      'A default for many namespaces. It splits the replicas of each workload that it selects over node groups, by weight.',
    spec: clusterPolicySpecSchema,
    status: clusterPolicyStatusSchema,
    columns: policyColumns(),
  },
];

function crdOf({ resource, shortName, description, spec, status, columns }: Definition): object {
  const { apiVersion, kind, plural, namespaced } = resource;
  const [group, name] = apiVersion.split('/');
  const openAPIV3Schema = {
    description,
    type: 'object',
    required: spec.safeParse({}).success ? undefined : ['spec'],
    properties: {
      apiVersion: { type: 'string' },
      kind: { type: 'string' },
      metadata: { type: 'object' },
      spec: { description: 'Which workloads to split, and how.', ...specOf(spec) },
      status: {
        description: 'What kube-apportion last saw, and what its next leader reads back.',
        ...statusOf(status),
      },
    },
  };
  const version = {
    name,
    served: true,
    storage: true,
    subresources: { status: {} },
    additionalPrinterColumns: [...columns, column('Age', 'date', '.metadata.creationTimestamp')],
    schema: { openAPIV3Schema },
  };
  return {
    apiVersion: 'apiextensions.k8s.io/v1',
    kind: 'CustomResourceDefinition',
    metadata: { name: `${plural}.${group}` },
    spec: {
      group,
      scope: namespaced ? 'Namespaced' : 'Cluster',
      names: { kind, listKind: `${kind}List`, plural, singular: kind.toLowerCase(), shortNames: [shortName] },
      versions: [version],
    },
  };
}

/** The text of each file, by its name. */
export function crdFiles(): Map<string, string> {
  const heading = '# Generated from src/api by `npm run crds`. Do not edit.\n';
  // In YAML 1.1, which kubectl reads, more bare words are booleans.
  const options = { version: '1.1', aliasDuplicateObjects: false, lineWidth: 110 } as const;
  return new Map(
    DEFINITIONS.map((one) => [`${one.resource.plural}.yaml`, heading + stringify(crdOf(one), options)]),
  );
}
