/** Whether a refusal or a spill may rest on a state that is older than the scheduler's. Each doubt has an end. */
import { LRUCache } from 'lru-cache';
import type { Clock } from '../kube/clock.js';
import type { ClusterState } from '../state/cluster-state.js';
import { caughtUpAt, LONGEST_LAG_MS } from '../state/lag.js';
import type { Decision, ManagedDecision } from './decision.js';

// More than join a cluster at once.
const NODES_REMEMBERED = 5000;

/** A pod that its owner has no room for, and has not counted either, means that the owner has changed since we saw it. */
function ownerMayHaveGrown({ state, revision, occupancy }: ManagedDecision): boolean {
  const { replicas, countedReplicas } = revision.owner;
  const { fixedSeat = 1 } = occupancy;
  const pods = state.podIndex.byOwner.get(revision.uid).size;
  return pods > countedReplicas && (pods > replicas || fixedSeat < 1 || fixedSeat > replicas);
}

export class Staleness {
  /** When each node that we do not know was first named in a request. */
  private readonly unknownSince = new LRUCache<string, number>({ max: NODES_REMEMBERED });

  constructor(
    private readonly state: ClusterState,
    private readonly clock: Clock,
  ) {
    state.nodes.changes.add(({ name }) => this.unknownSince.delete(name));
  }

  /** Placing a pod never does harm on an old state: a seat that looks vacant is vacant. */
  mayBeStale(decision: Decision): boolean {
    const { state } = this;
    const { pod, now } = decision.query;
    if (state.sync === 'fixed' || (!pod.owner && pod.version === 0n)) return false;
    if (decision.kind !== 'managed')
      return decision.kind === 'held' && decision.reason.code === 'UnseenOwner';
    if (decision.outcome !== 'refused' && decision.outcome !== 'spilled') return false;
    if (state.sync === 'behind' || this.hasNewNodes(decision)) return true;
    // Pod events come in order. Once this pod has arrived, so has the end of the one that it replaces.
    const isUnseen = !state.pods.get(pod.uid) || !state.knowsVolumesOf(pod);
    return now < caughtUpAt(pod) && (isUnseen || ownerMayHaveGrown(decision));
  }

  private hasNewNodes({ candidates }: ManagedDecision): boolean {
    const now = this.clock.monotonic();
    let newest = -Infinity;
    for (const name of candidates.namesAt('unknown').slice(0, NODES_REMEMBERED)) {
      const since = this.unknownSince.get(name) ?? now;
      this.unknownSince.set(name, since);
      newest = Math.max(newest, since);
    }
    return now < newest + LONGEST_LAG_MS;
  }
}
