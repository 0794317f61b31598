import { setImmediate as yieldToRequests } from 'node:timers/promises';
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import { MOVE_OUTCOMES } from '../api/move.js';
import type { ApiRequest } from '../kube/client.js';
import type { Clock } from '../kube/clock.js';
import type { Reflector } from '../kube/reflector.js';
import type { Runtime } from '../kube/runtime.js';
import { groupBy, inTurns } from '../kube/turns.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import { nodesByGroup } from '../reports/cost.js';
import { type UsageCell, UsageCounter } from '../reports/usage-counter.js';
import { PROBE_OUTCOMES } from '../shortages/placeholders.js';
import type { ClusterState } from '../state/cluster-state.js';
import { GROUP_TABLE, SHORTAGE_TABLE } from './group-metrics.js';
import { countPolicy, ENTRY_TABLE, PHASE_TABLE, POLICY_TABLE, type PolicyCounts } from './policy-metrics.js';
import { FOLDED_TABLE, SeriesCap } from './series-cap.js';
import { type Labels, PREFIX, renderTable } from './table.js';
import { NODES_TABLE, USAGE_TABLE } from './usage-metrics.js';

/** These have too many series for the registry, which writes all of its own at once. */
function policyCounter(name: string, help: string, ...labelNames: string[]): Counter {
  return new Counter({ name, help, labelNames: ['policy', ...labelNames], registers: [] });
}

export class Metrics {
  /** Set once the watches have started. */
  reflectors: readonly Reflector[] = [];
  readonly queues: NonNullable<Runtime['queues']> = new Set();
  private readonly registry = new Registry();
  readonly contentType = this.registry.contentType;

  readonly leader = this.gauge('leader', '1 while this replica writes to the cluster.');
  private readonly requests = new Histogram({
    name: `${PREFIX}request_duration_seconds`,
    help: 'Time taken to answer the scheduler and the API server.',
    labelNames: ['verb', 'outcome'],
    buckets: [0.0005, 0.001, 0.0025, 0.005, 0.01, 0.025, 0.1, 0.25, 1, 2.5, 5],
    registers: [this.registry],
  });
  private readonly writes = this.counter(
    'writes_total',
    'Writes sent to the API server.',
    'resource',
    'code',
  );
  readonly evictions = policyCounter('evictions_total', 'Pods evicted by rebalancing.');
  readonly holds = policyCounter('evictions_held_total', 'Evictions that were held for a surge.');
  readonly pins = policyCounter('pins_total', 'Pods pinned to node groups.');
  readonly replacements = policyCounter(
    'replacements_total',
    'Pinned pods without a node that were evicted.',
  );
  readonly moves = policyCounter('moves_total', 'Moves of a pod that have ended.', 'outcome');
  readonly probes = this.counter(
    'probes_total',
    'Placeholders that have had an outcome.',
    'group',
    'outcome',
  );
  readonly faults = this.counter('internal_errors_total', 'Bugs that the process has outlived.');
  private readonly policyCounters = [this.evictions, this.holds, this.pins, this.replacements];
  private readonly oldestGated = this.gauge(
    'oldest_gated_pod_age_seconds',
    'Age of the oldest pod that has our gate.',
  );
  private readonly reservations = this.gauge(
    'reservations',
    'Seats promised to pods not yet seen bound or pinned.',
  );
  private readonly watchAge = this.gauge(
    'watch_age_seconds',
    'Time since a watch last heard anything.',
    'resource',
  );
  private readonly stalled = this.gauge(
    'queue_stalled_seconds',
    "Time for which a queue's oldest job has been running or failing.",
    'queue',
  );

  constructor(
    private readonly state: ClusterState,
    private readonly clock: Clock,
  ) {
    collectDefaultMetrics({ register: this.registry });
    // Gauges whose names end in _total, which promtool rejects. Their per-type siblings remain.
    for (const kind of ['handles', 'requests', 'resources'])
      this.registry.removeSingleMetric(`nodejs_active_${kind}_total`);
    state.groups.changes.add(({ name: group }, _, after) => {
      for (const outcome of after ? [] : PROBE_OUTCOMES) this.probes.remove({ group, outcome });
    });
    state.policies.changes.add((policy, _, after) => {
      if (after) return;
      for (const counter of this.policyCounters) counter.remove({ policy: keyOf(policy) });
      for (const outcome of MOVE_OUTCOMES) this.moves.remove({ policy: keyOf(policy), outcome });
    });
  }

  observeRequest(verb: string, outcome: string, seconds: number): void {
    this.requests.observe({ verb, outcome }, seconds);
  }

  observeApiCall({ method = 'GET', path }: ApiRequest, code: number): void {
    if (method === 'GET') return;
    const [plural, , subresource] = path
      .replace(/^\/(api|apis\/[^/]+)\/[^/]+\/(namespaces\/[^/]+\/)?/, '')
      .split('/');
    this.writes.inc({ resource: subresource ? `${plural}/${subresource}` : plural, code });
  }

  /** Only a replica that serves the webhook has this gauge. */
  addCertificateExpiry(): Gauge {
    return this.gauge(
      'webhook_certificate_expiry_timestamp_seconds',
      "When the webhook's certificate ends; 0 without one.",
    );
  }

  /** Counts afresh at each scrape, so a policy's series go when it goes. */
  async *render(): AsyncGenerator<string> {
    const policies = this.state.policies.values();
    const [counts, cells] = await this.count(policies);
    const cap = await this.capOver(policies);
    this.updateGauges();
    yield await this.registry.metrics();
    const labels = counts.map(({ policy }) => ({ policy }));
    for (const counter of this.policyCounters) yield* this.renderCounter(counter, labels, cap);
    const outcomes = counts.flatMap(({ policy, phases }) =>
      phases.length > 0 ? MOVE_OUTCOMES.map((outcome) => ({ policy, outcome })) : [],
    );
    yield* this.renderCounter(this.moves, outcomes, cap);
    const [entries, phases] = [counts.flatMap((one) => one.entries), counts.flatMap((one) => one.phases)];
    yield* renderTable(ENTRY_TABLE, entries, cap.fold);
    yield* renderTable(POLICY_TABLE, counts, cap.fold);
    yield* renderTable(PHASE_TABLE, phases, cap.fold);
    for (const table of [GROUP_TABLE, SHORTAGE_TABLE])
      yield* renderTable(table, [...this.state.groups.values()]);
    yield* renderTable(USAGE_TABLE, cells, cap.fold);
    yield* renderTable(NODES_TABLE, nodesByGroup(this.state));
    yield* renderTable(FOLDED_TABLE, [...cap.foldedIn]);
  }

  private async count(policies: readonly PolicyRecord[]): Promise<[PolicyCounts[], UsageCell[]]> {
    const { state, clock } = this;
    if (state.sync === 'loading') return [[], []];
    // A policy that is re-created meanwhile comes up twice.
    const counts = new Map<string, PolicyCounts>();
    const usage = new UsageCounter(state);
    for (const policy of policies) {
      counts.set(keyOf(policy), await countPolicy(state, clock, policy, usage));
      await yieldToRequests();
    }
    // A pod that changes meanwhile keeps its place in the store, and so is counted once.
    await inTurns(clock, state.pods.values(), (pod) => usage.addPod(pod));
    return [[...counts.values()].filter(({ policy }) => state.policies.get(policy)), usage.cells];
  }

  /** A policy that changed during the count has the series of its old spec, and one that came may have counters. */
  private async capOver(counted: readonly PolicyRecord[]): Promise<SeriesCap> {
    const { policies, groups } = this.state;
    const cap = new SeriesCap(groups, this.policyCounters.length + MOVE_OUTCOMES.length);
    const byNamespace = groupBy([...policies.values(), ...counted], ({ namespace }) => namespace);
    await inTurns(this.clock, byNamespace, ([namespace, some]) => {
      // Cluster policies have no namespace, and no cap.
      if (namespace) cap.apply(namespace, [...new Map(some.map((one) => [one.name, one])).values()]);
    });
    return cap;
  }

  /** The `expected` series are shown even while they are 0, so that their first step counts as a rise. */
  private async *renderCounter(
    counter: Counter,
    expected: readonly Labels[],
    cap: SeriesCap,
  ): AsyncGenerator<string> {
    await inTurns(this.clock, expected, (labels) => counter.inc(cap.fold(labels) ?? labels, 0));
    // Counts are moved into the sum for good. Added up afresh, it would fall when a policy goes, which reads as a restart.
    for (const { labels, value } of (await counter.get()).values) {
      const policy = String(labels.policy);
      const into = cap.fold({ policy });
      if (into) counter.inc({ ...labels, ...into }, value);
      if (into || !(cap.sums.has(policy) || this.state.policies.get(policy))) counter.remove(labels);
    }
    const { name, help, values } = await counter.get();
    yield* renderTable(
      {
        type: 'counter',
        labelsOf: (row) => row.labels as Labels,
        metrics: [[name, help, (row) => row.value]],
      },
      values,
    );
  }

  private updateGauges(): void {
    const { state } = this;
    const now = this.clock.now() / 1000;
    const ageIfGated = ({ unbound, created = now }: PodRecord): number =>
      unbound?.toPin ? now - created : 0;
    this.oldestGated.set(
      state.podIndex.unbound.all().reduce((most, pod) => Math.max(most, ageIfGated(pod)), 0),
    );
    this.reservations.set(state.reservations.size);
    this.stalled.reset();
    for (const { name, stalledMs } of this.queues) this.stalled.set({ queue: name }, stalledMs / 1000);
    this.watchAge.reset();
    for (const { source, silentMs, absence } of this.reflectors) {
      if (!absence) this.watchAge.set({ resource: source.resource.plural }, silentMs / 1000);
    }
  }

  private gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name: PREFIX + name, help, labelNames, registers: [this.registry] });
  }

  private counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name: PREFIX + name, help, labelNames, registers: [this.registry] });
  }
}
