import type { ClusterState } from '../state/cluster-state.js';
import { printable } from './terminal.js';

const NODES_IN_HINT = 10;

const shellQuote = (text: string): string => `'${printable(text).replaceAll("'", `'\\''`)}'`;

/** Commands that ask about one more pod of the first workload that has a policy. */
export function curlHints(state: ClusterState, url: string): string {
  const workload = state.workloads.owners().find((owner) => !owner.parent && state.resolver.policyFor(owner));
  const body = JSON.stringify({
    Pod: {
      metadata: {
        namespace: workload?.namespace ?? 'default',
        labels: workload?.selector?.matchLabels ?? {},
      },
    },
    NodeNames: [...state.nodes.values()].slice(0, NODES_IN_HINT).map(({ name }) => name),
  });
  const curl = (verb: string): string => `  curl -s ${url}/${verb} -d ${shellQuote(body)}`;
  const pod = workload ? `the next pod of ${printable(workload.name)}` : 'a pod';
  return `\nWhich nodes may ${pod} use?\n\n${curl('filter')}\n\nWhich of them is best?\n\n${curl('prioritize')}\n`;
}
