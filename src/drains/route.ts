/** The route that the API server calls for each eviction. It answers from memory, on any replica. */
import type { FastifyInstance } from 'fastify';
import { z } from 'zod';
import { FIRST_FAULT, validate } from '../api/validation.js';
import { type AdmissionReview, parseReview, reviewReply } from '../http/admission.js';
import { wallTimeOf } from '../kube/clock.js';
import type { EventRecorder } from '../kube/events.js';
import type { Runtime } from '../kube/runtime.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf } from '../objects/resources.js';
import { listOf } from '../objects/schema.js';
import { word } from '../reasons/reason.js';
import { isDraining } from '../seats/constraints.js';
import type { ClusterState } from '../state/cluster-state.js';
import { asLastPod, heldUntil } from './hold.js';

export interface EvictOptions extends Runtime {
  state: ClusterState;
  /** Whether some replica would start a surge. */
  hasLeader: () => boolean;
  /** Undefined without a cluster. */
  recorder: Pick<EventRecorder, 'record'> | undefined;
  onHeld: (policy: string) => void;
  observe: (verb: string, outcome: string, seconds: number) => void;
}

// A drain evicts the moment that it has cordoned, which the watch may show a little later.
const CORDON_MS = 500;
const POLL_MS = 10;

const options = z.object({ dryRun: listOf(z.string()) }).nullish();
const evictionSchema = z.object({
  request: z.object({
    namespace: z.string(),
    name: z.string(),
    object: z.object({ deleteOptions: options }),
  }),
});

/** Undefined for a dry run, and for a review of anything else. */
function evictedIn(review: AdmissionReview): { namespace: string; name: string } | undefined {
  const { subResource, operation, dryRun } = review.request;
  if (subResource !== 'eviction' || operation !== 'CREATE') return undefined;
  const { object, ...pod } = validate(evictionSchema, review, FIRST_FAULT).request;
  return dryRun || object.deleteOptions?.dryRun?.length ? undefined : pod;
}

export function addEvictRoute(app: FastifyInstance, parts: EvictOptions): void {
  const { state, clock, signal } = parts;
  /** When each node was seen to begin draining, on the monotonic clock. */
  const marks = new Map<string, number>();
  state.nodes.changes.add(({ name }, before, after) => {
    if (!isDraining(after)) marks.delete(name);
    else if (before && !isDraining(before)) marks.set(name, clock.monotonic());
  }, signal);

  // Evictions are too rare for an index of every pod's name to be worth its memory.
  const find = ({ namespace, name }: { namespace: string; name: string }): PodRecord | undefined => {
    for (const pod of state.podIndex.byNamespace.get(namespace))
      if (pod.name === name && pod.life === 'active') return pod;
    return undefined;
  };

  /** Returns why the eviction is held, if it is. */
  const judge = async (uid: string): Promise<string | undefined> => {
    for (const began = clock.monotonic(); clock.monotonic() < began + CORDON_MS; await clock.sleep(POLL_MS)) {
      const pod = state.pods.get(uid);
      const last = pod && state.sync === 'current' && parts.hasLeader() && asLastPod(state, pod, clock.now());
      if (!last) return undefined;
      if (!isDraining(state.nodes.get(pod.node))) continue;
      const mark = marks.get(pod.node ?? '');
      // Whole seconds, so that the Event is the same at each try.
      const until = Math.floor(heldUntil(pod, last, mark && wallTimeOf(clock, mark)) / 1000) * 1000;
      if (clock.now() >= until) return undefined;
      const message = word({ code: 'EvictionHeld', pod: pod.name, until });
      const {
        policy,
        revision: { workload },
      } = last.distribution;
      parts.recorder?.record({
        resource: workload,
        object: workload,
        type: 'Normal',
        reason: 'EvictionHeld',
        message,
      });
      parts.onHeld(keyOf(policy));
      return message;
    }
    return undefined;
  };

  app.post<{ Body: Buffer }>('/evict', async ({ body }, reply) => {
    const review = parseReview(body);
    const evicted = evictedIn(review);
    const pod = evicted && state.resolver.hasPoliciesFor(evicted.namespace) ? find(evicted) : undefined;
    const message = pod && (await judge(pod.uid));
    parts.observe('evict', message ? 'held' : 'free', reply.elapsedTime / 1000);
    // As a disruption budget answers, so that every evictor tries again.
    const status = message && { code: 429, reason: 'TooManyRequests', message };
    return reviewReply({ uid: review.request.uid, allowed: !message, status });
  });
}
