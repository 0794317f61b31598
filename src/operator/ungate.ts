/**
 * Leaves no pod that depends on a leader: it lifts our gate without pinning, puts released pods back, and replaces
 * the pods that wait under a firm pin. It needs no state, and so no CRD.
 */
import { z } from 'zod';
import { RELEASED, TEMPLATE_HASH } from '../api/annotations.js';
import { backoffMs } from '../kube/backoff.js';
import type { Clock } from '../kube/clock.js';
import { hasStatus, messageOf } from '../kube/errors.js';
import { list, type Source } from '../kube/list.js';
import { STALE } from '../leader/eviction.js';
import { markReplacements, type Patch, takeBack } from '../moves/release.js';
import { type Identity, identityOf, metadataSchema } from '../objects/metadata.js';
import { type PodRecord, podSchema, revisionUidOf, storedPodRecord } from '../objects/pod.js';
import { hasOurGate, schedulingGates } from '../objects/schema.js';
import { ungateRequest } from '../pinning/patches.js';
import { evictWaiting } from '../pinning/replacer.js';
import { word } from '../reasons/reason.js';
import { adapterFor } from '../workloads/kinds.js';

const AT_ONCE = 8;
const MOST_ROUNDS = 6;

// No more of a pod is read, so that nothing else in it can keep it gated.
const gatesSchema = z.object({ metadata: metadataSchema, spec: z.object({ schedulingGates }) });

export interface Chore {
  pod: Identity;
  state: 'gated' | 'released' | 'pinned';
  run: () => Promise<unknown>;
}

/** Undefined unless the pod has a firm pin, and an owner that will replace it. */
function replacing({ client }: Source, item: unknown): Chore | undefined {
  const pod = podSchema.safeParse(item).success ? storedPodRecord(item) : undefined;
  if (pod?.life !== 'active' || !pod.unbound?.pinHash || pod.unbound.fallback) return undefined;
  const run = async (): Promise<void> => {
    const refusal = await evictWaiting({ client }, pod);
    if (refusal) throw new Error(refusal === STALE ? 'it keeps changing' : word(refusal));
  };
  return adapterFor(pod.controller) && { pod, state: 'pinned', run };
}

async function waitingPods(source: Source): Promise<Chore[]> {
  const chores: Chore[] = [];
  await list({ ...source, resource: { ...source.resource, fieldSelector: 'spec.nodeName=' } }, (item) => {
    const { metadata, spec } = gatesSchema.parse(item);
    const pod = identityOf(metadata);
    const run = (): Promise<unknown> => source.client.json(ungateRequest(pod));
    const chore = hasOurGate(spec.schedulingGates)
      ? { pod, state: 'gated' as const, run }
      : replacing(source, item);
    if (chore) chores.push(chore);
  });
  return chores;
}

/** Finished pods too. */
async function podsWith(source: Source, labelSelector: string): Promise<PodRecord[]> {
  const pods: PodRecord[] = [];
  const resource = { ...source.resource, fieldSelector: undefined, labelSelector };
  await list({ ...source, resource }, (item) => pods.push(storedPodRecord(item)));
  return pods.filter(({ life }) => life !== 'terminating');
}

async function releasedPods(source: Source): Promise<Chore[]> {
  const released = (await podsWith(source, RELEASED)).filter(({ release }) => release);
  const patch: Patch = (request) => source.client.json(request);
  const undo = async (pod: PodRecord): Promise<void> => {
    const isSibling = (other: PodRecord): boolean => revisionUidOf(other) === revisionUidOf(pod);
    const alike = await podsWith(
      { ...source, namespace: pod.namespace },
      `${TEMPLATE_HASH}=${pod.release?.templateHash}`,
    );
    const running = released.filter((one) => isSibling(one) && one.life === 'active');
    await markReplacements(patch, running, alike.filter(isSibling));
    await takeBack(patch, pod);
  };
  return released.map((pod) => ({ pod, state: 'released', run: () => undo(pod) }));
}

/** Lists again after each round, since a pod may have been on its way in. Returns the pods that are left, with why. */
export async function ungateAll(
  source: Source,
  clock: Clock,
  onDone: (chore: Chore) => void,
): Promise<(Chore & { why: string })[]> {
  const failures = new Map<string, string>();
  for (let round = 0; ; round++) {
    // A leader that still runs pins the replacements, which must not be replaced in their turn.
    const isDue = ({ pod, state }: Chore): boolean =>
      state !== 'pinned' || round === 0 || failures.has(pod.uid);
    const chores = [...(await releasedPods(source)), ...(await waitingPods(source))].filter(isDue);
    if (chores.length === 0 || round === MOST_ROUNDS)
      return chores.map((one) => ({
        ...one,
        why: failures.get(one.pod.uid) ?? `pods are still being ${one.state}`,
      }));
    const queue = chores.values();
    const work = async (): Promise<void> => {
      for (const chore of queue) {
        try {
          await chore.run();
          onDone(chore);
        } catch (error) {
          failures.set(chore.pod.uid, messageOf(error));
          if (hasStatus(error, 429)) await clock.sleep(backoffMs(round + 1, error));
        }
      }
    };
    await Promise.all(Array.from({ length: AT_ONCE }, work));
    await clock.sleep(backoffMs(round + 1));
  }
}
