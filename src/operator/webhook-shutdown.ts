/**
 * Stops the webhook so that no pod passes ungated, and none is left gated. The replica goes on leading, or standing
 * for election, until this is over. So it need not know whether another will follow it.
 */
import type { FastifyInstance } from 'fastify';
import { drain } from '../http/server.js';
import type { Clock } from '../kube/clock.js';
import type { ClusterState } from '../state/cluster-state.js';

// After this long without a call, the Service has dropped us, and the watch has shown the last pod that we gated.
const QUIET_MS = 2000;
// With the chart's preStop and the Lease's release, these two fit in the 30 s that a pod gets to stop.
const LONGEST_ANSWERING_MS = 10_000;
const LONGEST_PINNING_MS = 8000;
const POLL_MS = 50;

interface Parts {
  state: ClusterState;
  clock: Clock;
  /** Aborts when the replica is told to stop. */
  stopping: AbortSignal;
}

/** Returns the function that closes the port. If nothing has called lately, that takes no time. */
export function prepareShutdown(
  app: FastifyInstance,
  { state, clock, stopping }: Parts,
): () => Promise<void> {
  let lastCall = -Infinity;
  app.addHook('onSend', (_request, reply, _payload, done) => {
    lastCall = clock.monotonic();
    // The API server keeps using a connection to a pod that the Service has dropped. Closing it unannounced could lose a call.
    if (stopping.aborted) reply.header('connection', 'close');
    done();
  });
  const isWithin = (ms: number, since: number): boolean => clock.monotonic() < since + ms;
  const waitWhile = async (condition: () => boolean): Promise<void> => {
    while (condition()) await clock.sleep(POLL_MS);
  };
  const isGated = ({ uid }: { uid: string }): boolean => Boolean(state.pods.get(uid)?.unbound?.toPin);
  return async () => {
    const began = clock.monotonic();
    await waitWhile(() => isWithin(QUIET_MS, lastCall) && isWithin(LONGEST_ANSWERING_MS, began));
    await drain(app, clock);
    await waitWhile(() => isWithin(QUIET_MS, lastCall));
    const gated = state.podIndex.unbound.all().filter(isGated);
    await waitWhile(() => isWithin(LONGEST_PINNING_MS, lastCall) && gated.some(isGated));
  };
}
