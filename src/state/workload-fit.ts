/** What a workload's own constraints leave of a policy. Answers are kept until a node or a group changes one of them. */
import { isDeepStrictEqual } from 'node:util';
import type { Tolerations } from '../api/pod-overrides.js';
import { isEmptySelector } from '../api/selector.js';
import { type GroupRecord, isClusterPolicy, type PolicyRecord } from '../objects/custom-resources.js';
import { haveSameLabelsAndTaints, type NodeRecord } from '../objects/node.js';
import type { PodTemplate } from '../objects/pod-template.js';
import { type CompiledPolicy, NO_ENTRY } from '../seats/compiled-policy.js';
import { contradicts, lastingTaint, selectsNodes } from '../seats/constraints.js';
import { type Constraints, whyExcluded } from '../seats/fit.js';
import { placingOf } from '../seats/placing.js';
import { Listeners } from './listeners.js';
import { type EntryNodes, NodeSearches } from './node-searches.js';
import type { Store } from './store.js';

interface Cluster extends EntryNodes {
  nodes: Store<NodeRecord>;
  groups: Store<GroupRecord>;
  tolerationsOf(groups: readonly string[]): Tolerations;
}

/** Why a cluster policy would strand a workload's pods, and so leaves it alone. */
export type Unfit = 'NoNodeFits' | 'OnlyCappedEntries';

const CONTRADICTED = "is ruled out by the workload's node selector or affinity";
const UNMET = "has no node that meets the workload's node selector and affinity";

const mostOf = ({ entries }: CompiledPolicy): number => entries.reduce((sum, { max }) => sum + max, 0);

export class WorkloadFit {
  /** An answer that was given may no longer hold. */
  readonly changes = new Listeners<[]>();
  /** False where only manifests are known, so that no workload is left alone for the want of nodes. */
  knowsNodes = true;
  private known = new WeakMap<CompiledPolicy, WeakMap<PodTemplate, CompiledPolicy | Unfit>>();
  private hasAnswered = false;
  private readonly searches: NodeSearches;
  /** The nodes that groups list by name, and on which an answer rests. */
  private readonly listed = new Set<string>();

  /** The groups' members must be up to date by the time that it hears of a change. */
  constructor(private readonly cluster: Cluster) {
    const { nodes, groups } = cluster;
    this.searches = new NodeSearches(cluster, () => (this.known = new WeakMap()));
    nodes.changes.add(({ name }, before, after) => {
      if (haveSameLabelsAndTaints(before, after)) return;
      if (this.searches.update(name, after) || this.listed.has(name)) this.reset();
    });
    groups.changes.add((_, before, after) => {
      if (isDeepStrictEqual(before?.spec, after?.spec)) return;
      this.searches.clear();
      this.reset();
    });
  }

  /**
   * The policy's rules for pods of this template: an entry that they cannot use has no seats. Undefined if the policy
   * is invalid, or leaves them alone.
   */
  rulesFor(policy: PolicyRecord, template: PodTemplate): CompiledPolicy | undefined {
    const answer = this.answerFor(policy, template);
    return typeof answer === 'string' ? undefined : answer;
  }

  whyUnfit(policy: PolicyRecord, template: PodTemplate): Unfit | undefined {
    const answer = this.answerFor(policy, template);
    return typeof answer === 'string' ? answer : undefined;
  }

  /** A template's constraints, with the tolerations that the policy would give its pods in an entry. */
  constraintsIn({ compiled, inject }: PolicyRecord, entry: number, template: PodTemplate): Constraints {
    const groups = { Pinned: compiled?.groupsOf(entry), Redirected: compiled?.groups, Unchanged: [] }[
      placingOf(inject, template)
    ];
    const added = this.cluster.tolerationsOf((groups ?? []).map(({ name }) => name));
    const { nodeSelector, affinity, tolerations } = template;
    return { nodeSelector, affinity, tolerations: [...tolerations, ...added] };
  }

  private answerFor(policy: PolicyRecord, template: PodTemplate): CompiledPolicy | Unfit | undefined {
    const { compiled } = policy;
    if (!compiled || !(isClusterPolicy(policy) || selectsNodes(template))) return compiled;
    this.hasAnswered = true;
    const byTemplate = this.known.get(compiled) ?? new WeakMap<PodTemplate, CompiledPolicy | Unfit>();
    this.known.set(compiled, byTemplate);
    if (!byTemplate.has(template)) byTemplate.set(template, this.narrow(policy, compiled, template));
    return byTemplate.get(template);
  }

  private narrow(
    policy: PolicyRecord,
    compiled: CompiledPolicy,
    template: PodTemplate,
  ): CompiledPolicy | Unfit {
    const isDefault = isClusterPolicy(policy);
    if (isDefault && this.knowsNodes && this.fitsNoNode(policy, compiled, template)) return 'NoNodeFits';
    if (!selectsNodes(template)) return compiled;
    // Its pods would wait for a node that may never come, and a default must not be the cause of that.
    const goesByNodes = isDefault && compiled.spillAfterMs === undefined;
    const key = JSON.stringify([template.nodeSelector, template.affinity]);
    const narrowed = compiled.excluding(
      compiled.entries.map(({ groups }, entry) => {
        if (groups.every((group) => this.isRuledOut(group, template))) return CONTRADICTED;
        const isUnmet =
          goesByNodes &&
          this.hasNodes(compiled, entry) &&
          !this.searches.some(compiled, entry, key, (node) => !whyExcluded(node, template));
        return isUnmet ? UNMET : undefined;
      }),
    );
    if (!isDefault || mostOf(narrowed) === mostOf(compiled)) return narrowed;
    return mostOf(narrowed) === 0 ? 'NoNodeFits' : 'OnlyCappedEntries';
  }

  private fitsNoNode(policy: PolicyRecord, compiled: CompiledPolicy, template: PodTemplate): boolean {
    const usable = compiled.entries.flatMap(({ max }, entry) => (max > 0 ? entry : []));
    const hasFit = (entry: number): boolean => {
      const constraints = this.constraintsIn(policy, entry, template);
      const fits = (node: NodeRecord): boolean =>
        !whyExcluded(node, constraints) && !lastingTaint(node, constraints);
      return this.searches.some(compiled, entry, JSON.stringify(constraints), fits);
    };
    if (usable.some(hasFit)) return false;
    if (compiled.groups.every(({ name }) => isEmptySelector(this.cluster.groups.get(name)?.spec)))
      return true;
    // Its first node may yet come in one of the groups. If it cannot, an open pin lets its pods have any other.
    const mayOpen = compiled.spillAfterMs !== undefined && placingOf(policy.inject, template) === 'Pinned';
    if (mayOpen && !hasFit(NO_ENTRY)) return false;
    const { 'kubernetes.io/os': os, ...others } = template.nodeSelector;
    // Groups that an autoscaler has yet to fill say nothing against a workload that asks for no particular node.
    return (
      selectsNodes({ ...template, nodeSelector: os === 'linux' ? others : template.nodeSelector }) ||
      usable.some((entry) => this.hasNodes(compiled, entry))
    );
  }

  private hasNodes(compiled: CompiledPolicy, entry: number): boolean {
    return this.searches.some(compiled, entry, '', () => true);
  }

  /** A group that is missing, or lists a node that is, may yet turn out to suit. */
  private isRuledOut(group: string, constraints: Constraints): boolean {
    const { groups, nodes } = this.cluster;
    const { spec = {} } = groups.get(group) ?? {};
    const names = spec.nodes ?? [];
    if (isEmptySelector(spec) ? names.length === 0 : !contradicts(spec, constraints)) return false;
    return names.every((name) => {
      this.listed.add(name);
      const node = nodes.get(name);
      return node && whyExcluded(node, constraints);
    });
  }

  private reset(): void {
    if (!this.hasAnswered) return;
    this.known = new WeakMap();
    this.listed.clear();
    this.hasAnswered = false;
    this.changes.notify();
  }
}
