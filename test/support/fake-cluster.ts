/** A cluster state that the test fills by hand: Deployment web under policy web, over two spot and two on-demand nodes. */
import type { FastifyInstance } from 'fastify';
import { addRoutes } from '../../src/extender/routes.js';
import { buildServer } from '../../src/http/server.js';
import { ClusterState } from '../../src/state/cluster-state.js';
import { planStatus } from '../../src/status/status-plan.js';
import { FakeClock } from './fake-clock.js';
import {
  deployment,
  type Json,
  type KubeObject,
  merge,
  node,
  nodeGroup,
  ownedBy,
  pod,
  policy,
  READY,
  type Weights,
  workload,
} from './objects.js';
import { silent } from './runtime.js';

export const NODES = ['spot-0', 'spot-1', 'on-demand-0', 'on-demand-1', 'outside-0'];

export function appFor(
  state: ClusterState,
  { nodeWindow = 100, maxBodyBytes = 2 ** 24, clock = new FakeClock(), observe = () => undefined } = {},
): FastifyInstance {
  const app = buildServer(silent);
  addRoutes(app, {
    state,
    clock,
    log: silent,
    nodeWindow,
    maxBodyBytes,
    observe,
  });
  return app;
}

export const refused = (message: string): Json => ({
  status: { conditions: [{ type: 'PodScheduled', status: 'False', reason: 'Unschedulable', message }] },
});

export class FakeCluster {
  readonly clock = new FakeClock();
  readonly state = new ClusterState(this.clock);
  readonly app: FastifyInstance;
  owner: KubeObject;
  private serial = 0;

  constructor(weights?: Weights, spec?: Json, options?: Parameters<typeof appFor>[1]) {
    for (const name of NODES) this.put(node(name, name.slice(0, -2)));
    for (const object of [nodeGroup('spot'), nodeGroup('on-demand'), policy('web', weights, spec)])
      this.put(object);
    this.owner = this.scale(10);
    this.state.sync = 'current';
    this.app = appFor(this.state, { ...options, clock: this.clock });
  }

  /** Stores an object as the API server would, and returns it so. */
  put(object: KubeObject): KubeObject {
    const { kind, metadata } = object;
    const stored = merge(object, {
      metadata: { uid: metadata.uid ?? `${kind}/${metadata.name}`, resourceVersion: String(++this.serial) },
    });
    this.state.storeOf(stored).put(stored);
    return stored;
  }

  /** `more` is merged into the Deployment and its ReplicaSet. */
  scale(replicas: number, more: Json = {}): KubeObject {
    const web = this.put(deployment('web', replicas, more));
    const own = {
      spec: { selector: { matchLabels: { 'pod-template-hash': '1' } } },
      status: { availableReplicas: replicas },
    };
    return this.put(workload('ReplicaSet', 'web-1', replicas, merge(ownedBy(web), own, more)));
  }

  /** A new pod of the owner, which the state has not seen. */
  pod(...more: Json[]): KubeObject {
    const name = `web-${++this.serial}`;
    return pod(name, ownedBy(this.owner), { metadata: { uid: name, resourceVersion: '1' } }, ...more);
  }

  /** Adds running pods: `run({ 'spot-0': 7 })`. */
  run(counts: Record<string, number>, ...more: Json[]): KubeObject[] {
    return Object.entries(counts).flatMap(([nodeName, length]) =>
      Array.from({ length }, () =>
        this.put(
          this.pod({ spec: { nodeName }, status: { phase: 'Running', conditions: [READY] } }, ...more),
        ),
      ),
    );
  }

  /** As the leader would write it while no pod is gated or moves. */
  async statusOf(key: string): Promise<Json> {
    const none = { causesFor: () => [] };
    return (await planStatus({ ...this, schedulerNames: [], notes: none }, key, none))[0].status;
  }

  async post(verb: string, body: Json): Promise<Json> {
    return (await this.app.inject({ method: 'POST', url: `/${verb}`, payload: body })).json<Json>();
  }

  filter(Pod: Json, NodeNames = NODES): Promise<Json> {
    return this.post('filter', { Pod, NodeNames });
  }

  async passed(Pod: Json, NodeNames = NODES): Promise<unknown> {
    return (await this.filter(Pod, NodeNames)).NodeNames;
  }
}
