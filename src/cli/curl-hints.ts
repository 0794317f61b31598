import type { ClusterState } from '../state/cluster-state.js';
import { printable } from './terminal.js';

const NODES_IN_HINT = 10;

const shellQuote = (text: string): string => `'${printable(text).replaceAll("'", `'\\''`)}'`;

/** Commands that ask about one more pod of the first workload that has a policy. */
export function curlHints(state: ClusterState, url: string): string {
  const set = [...state.deployments.values(), ...state.statefulSets.values()].find((one) =>
    state.resolver.policyFor(one),
  );
  const body = JSON.stringify({
    Pod: { metadata: { namespace: set?.namespace ?? 'default', labels: set?.selector?.matchLabels ?? {} } },
    NodeNames: [...state.nodes.values()].slice(0, NODES_IN_HINT).map(({ name }) => name),
  });
  const curl = (verb: string): string => `  curl -s ${url}/${verb} -d ${shellQuote(body)}`;
  const pod = set ? `the next pod of ${printable(set.name)}` : 'a pod';
  return `\nWhich nodes may ${pod} use?\n\n${curl('filter')}\n\nWhich of them is best?\n\n${curl('prioritize')}\n`;
}
