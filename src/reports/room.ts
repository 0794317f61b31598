/** The room on nodes, less what has been promised to pods that are still to come. Use one for a moment only. */
import type { NodeRecord } from '../cluster/node-record.js';
import type { PodRecord } from '../cluster/pod-record.js';
import { addTo } from '../cluster/tally.js';
import type { View } from '../cluster/view.js';
import { listSome, plural } from '../kube/text.js';
import { type Resources, sumResources, whyUnfit } from '../placement/fit.js';
import type { Layout } from '../placement/layout.js';

export class Room {
  private readonly used = new Map<string, Resources>();
  private readonly promised = new Map<string, Resources>();

  constructor(private readonly view: View) {}

  promise(node: string, requests: Resources): void {
    this.used.set(node, sumResources([this.usedOn(node), requests]));
    this.promised.set(node, sumResources([this.promisedOn(node), requests]));
  }

  promisedOn(node: string): Resources {
    return this.promised.get(node) ?? {};
  }

  /** A node of the entry that can take the pod, or else what is wrong with its nodes. */
  find(layout: Layout, entry: number, pod: PodRecord): NodeRecord | string {
    const reaches = this.view.reachOf(pod);
    const obstacles = new Map<string, number>();
    for (const node of this.view.nodesOf(layout, entry)) {
      const why =
        reaches && !reaches(node)
          ? "out of the volume's reach"
          : whyUnfit(node, pod.needs, this.usedOn(node.name));
      if (!why) return node;
      addTo(obstacles, why, 1);
    }
    return (
      listSome([...obstacles].sort().map(([why, nodes]) => `${plural(nodes, 'node')} ${why}`)) || 'no nodes'
    );
  }

  private usedOn(node: string): Resources {
    let used = this.used.get(node);
    if (!used) this.used.set(node, (used = this.view.census.usedOn(node)));
    return used;
  }
}
