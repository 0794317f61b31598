/** Which nodes are in which node groups. A node's change costs one pass over the groups, and the reverse. */
import { isDeepStrictEqual } from 'node:util';
import { isEmptySelector, matches } from '../api/selector.js';
import type { GroupRecord } from '../objects/custom-resources.js';
import { interner } from '../objects/intern.js';
import type { NodeRecord } from '../objects/node.js';
import { stableHash } from '../seats/hash.js';
import { addTo } from './counter.js';
import { Listeners } from './listeners.js';
import { MultiMap } from './multimap.js';
import type { Store } from './store.js';

/** A node's groups, sorted. Nodes with the same groups share one array, so that it can be a key. */
export type Groups = readonly string[];

export class Membership {
  /** Undefined stands for a node that is not in the cluster. */
  readonly changes = new Listeners<[node: string, before: Groups | undefined, after: Groups | undefined]>();
  /** How many nodes have each combination of groups. */
  readonly combinations = new Map<Groups, number>();
  private readonly groupsByNode = new Map<string, Groups>();
  private readonly members = new MultiMap<string>();
  private readonly digests = new Map<string, number>();
  private readonly rules = new Map<string, (node: NodeRecord) => boolean>();
  private readonly shared = interner<Groups>();

  constructor(nodes: Store<NodeRecord>, groups: Store<GroupRecord>) {
    nodes.changes.add(({ name }, before, after) => {
      if (isDeepStrictEqual(before?.labels, after?.labels)) return;
      this.assign(
        name,
        after && [...this.rules].filter(([, admits]) => admits(after)).map(([group]) => group),
      );
    });
    groups.changes.add(({ name, spec }, before, after) => {
      if (isDeepStrictEqual(before?.spec, after?.spec)) return;
      const named = new Set(spec.nodes);
      const selects = !isEmptySelector(spec);
      const admits = (node: NodeRecord): boolean =>
        named.has(node.name) || (selects && matches(spec, node.labels));
      if (after) this.rules.set(name, admits);
      else this.rules.delete(name);
      for (const node of nodes.values()) {
        const present = this.groupsByNode.get(node.name) ?? [];
        const belongs = after !== undefined && admits(node);
        if (belongs === present.includes(name)) continue;
        this.assign(node.name, belongs ? [...present, name] : present.filter((group) => group !== name));
      }
    });
  }

  groupsOf(node: string): Groups | undefined {
    return this.groupsByNode.get(node);
  }

  nodesOf(group: string): ReadonlySet<string> {
    return this.members.get(group);
  }

  /** A number that changes with the group's members, and is the same in every process. */
  digestOf(group: string): number {
    return this.digests.get(group) ?? 0;
  }

  private assign(node: string, groups: string[] | undefined): void {
    const before = this.groupsByNode.get(node);
    const after = groups && this.shared(JSON.stringify(groups.sort()), () => groups);
    if (before === after) return;
    for (const group of before ?? []) this.toggle(group, node);
    for (const group of after ?? []) this.toggle(group, node);
    if (before) addTo(this.combinations, before, -1);
    if (after) addTo(this.combinations, after, 1);
    if (after) this.groupsByNode.set(node, after);
    else this.groupsByNode.delete(node);
    this.changes.notify(node, before, after);
  }

  private toggle(group: string, node: string): void {
    if (!this.members.delete(group, node)) this.members.add(group, node);
    const digest = this.digestOf(group);
    addTo(this.digests, group, (digest ^ stableHash(node)) - digest);
  }
}
