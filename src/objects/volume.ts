import { z } from 'zod';
import { labelOf, type Labels } from '../api/selector.js';
import { validate } from '../api/validation.js';
import { meetsTerms, type NodeInfo, type NodeTerm } from '../seats/fit.js';
import { bothOf } from '../seats/shape.js';
import { type Identity, identityOf, metadataSchema } from './metadata.js';
import { NO_LABELS, nodeSelectorSchema, text } from './schema.js';

const claimSchema = z.object({ metadata: metadataSchema, spec: z.object({ volumeName: text }).nullish() });

const volumeSchema = z.object({
  metadata: metadataSchema,
  spec: z.object({ nodeAffinity: z.object({ required: nodeSelectorSchema }).nullish() }).nullish(),
});

export interface ClaimRecord extends Identity {
  volume: string | undefined;
}

export interface VolumeRecord extends Identity {
  /** Tells whether a node can use it; undefined if all can. */
  reaches: ((node: NodeInfo) => boolean) | undefined;
  /** Where a new node would have to be; undefined if anywhere. */
  terms: readonly NodeTerm[] | undefined;
  /** It names its nodes, so no new node will ever reach it. */
  local: boolean;
}

/** The labels by which older volumes name their zones and regions, each with the node label that may stand for it. */
const TOPOLOGY_LABELS = ['zone', 'region'].flatMap((domain) => {
  const current = `topology.kubernetes.io/${domain}`;
  return [current, `failure-domain.beta.kubernetes.io/${domain}`].map((key) => ({ key, current }));
});

export function claimRecord(object: unknown): ClaimRecord {
  const { metadata, spec } = validate(claimSchema, object);
  return { ...identityOf(metadata), volume: spec?.volumeName || undefined };
}

export function volumeRecord(object: unknown): VolumeRecord {
  const { metadata, spec } = validate(volumeSchema, object);
  const terms = spec?.nodeAffinity?.required?.nodeSelectorTerms;
  const domains = TOPOLOGY_LABELS.flatMap((label) => {
    const values = labelOf(metadata.labels ?? NO_LABELS, label.key)?.split('__');
    return values ? [{ ...label, values }] : [];
  });
  const matchExpressions = domains.map(({ current, values }) => ({ key: current, operator: 'In', values }));
  return {
    ...identityOf(metadata),
    reaches: terms || domains.length > 0 ? reachOf(terms, domains) : undefined,
    terms: bothOf(terms ?? undefined, matchExpressions.length > 0 ? [{ matchExpressions }] : undefined),
    local: terms?.every(namesNodes) ?? false,
  };
}

function reachOf(
  terms: readonly NodeTerm[] | null | undefined,
  domains: readonly { key: string; current: string; values: string[] }[],
): (node: NodeInfo) => boolean {
  // The scheduler lets a node without any of these labels use every such volume.
  const isInDomains = (labels: Labels): boolean =>
    domains.every(({ key, current, values }) =>
      values.includes(labelOf(labels, key) ?? labelOf(labels, current) ?? ''),
    ) || TOPOLOGY_LABELS.every(({ key }) => labelOf(labels, key) === undefined);
  return (node) => (!terms || meetsTerms(node, terms)) && isInDomains(node.labels);
}

/** Drivers of local storage use kubernetes.io/hostname, or a label of their own such as topology.topolvm.io/node. */
function namesNodes({ matchExpressions, matchFields }: NodeTerm): boolean {
  return [...(matchExpressions ?? []), ...(matchFields ?? [])].some(
    ({ key, operator }) => operator === 'In' && /^metadata\.name$|\/(hostname|node|nodename)$/.test(key),
  );
}
