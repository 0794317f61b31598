import { setImmediate as yieldToRequests } from 'node:timers/promises';
import { collectDefaultMetrics, Counter, Gauge, Histogram, Registry } from 'prom-client';
import type { ApiRequest } from '../kube/client.js';
import type { Reflector } from '../kube/reflector.js';
import { keyOf } from '../objects/resources.js';
import { reportPolicy } from '../reports/policy-report.js';
import type { ClusterState } from '../state/cluster-state.js';

const PREFIX = 'kube_apportion_';

export class Metrics {
  /** Set once the watches have started. */
  reflectors: readonly Reflector[] = [];
  private readonly registry = new Registry();
  readonly contentType = this.registry.contentType;

  readonly leader = this.gauge('leader', '1 while this replica writes to the cluster.');
  private readonly requests = new Histogram({
    name: `${PREFIX}request_duration_seconds`,
    help: "Time taken to answer the scheduler's requests.",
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
  private readonly evictions = this.counter('evictions_total', 'Pods evicted by rebalancing.', 'policy');
  private readonly desired = this.gauge('pods_desired', "An entry's share.", 'policy', 'entry');
  private readonly placed = this.gauge('pods_placed', "Pods on an entry's nodes.", 'policy', 'entry');
  private readonly waiting = this.gauge('pods_waiting', 'Pods without a node.', 'policy');
  private readonly misplaced = this.gauge('pods_misplaced', 'Pods without a seat within replicas.', 'policy');
  private readonly reservations = this.gauge('reservations', 'Seats promised to pods not yet seen bound.');
  private readonly watchAge = this.gauge(
    'watch_age_seconds',
    'Time since a watch last heard anything.',
    'resource',
  );

  constructor(private readonly state: ClusterState) {
    collectDefaultMetrics({ register: this.registry });
    // Gauges whose names end in _total, which promtool rejects. Their per-type siblings remain.
    for (const kind of ['handles', 'requests', 'resources'])
      this.registry.removeSingleMetric(`nodejs_active_${kind}_total`);
    state.policies.changes.add((policy, _, after) => {
      if (!after) this.evictions.remove({ policy: keyOf(policy) });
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

  observeEviction(policy: string): void {
    this.evictions.inc({ policy });
  }

  /** Counts afresh at each scrape, so a policy's series go when it goes. */
  async render(): Promise<string> {
    const { state } = this;
    const reports = [];
    for (const policy of state.sync === 'loading' ? [] : [...state.policies.values()]) {
      const { entries, total } = reportPolicy(state, policy);
      reports.push({ policy: keyOf(policy), entries, total });
      await yieldToRequests();
    }
    for (const gauge of [this.desired, this.placed, this.waiting, this.misplaced]) gauge.reset();
    for (const { policy, entries, total } of reports) {
      if (!state.policies.get(policy)) continue;
      for (const { name: entry, desired, placed } of entries) {
        this.desired.set({ policy, entry }, desired);
        this.placed.set({ policy, entry }, placed);
      }
      this.waiting.set({ policy }, total.waiting);
      this.misplaced.set({ policy }, total.misplaced);
      this.evictions.inc({ policy }, 0);
    }
    this.reservations.set(state.reservations.size);
    for (const { source, silentMs } of this.reflectors) {
      this.watchAge.set({ resource: source.resource.plural }, silentMs / 1000);
    }
    return this.registry.metrics();
  }

  private gauge(name: string, help: string, ...labelNames: string[]): Gauge {
    return new Gauge({ name: PREFIX + name, help, labelNames, registers: [this.registry] });
  }

  private counter(name: string, help: string, ...labelNames: string[]): Counter {
    return new Counter({ name: PREFIX + name, help, labelNames, registers: [this.registry] });
  }
}
