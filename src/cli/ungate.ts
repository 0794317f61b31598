import { ApiClient } from '../kube/client.js';
import { systemClock } from '../kube/clock.js';
import { SetupError } from '../kube/errors.js';
import { plural } from '../kube/text.js';
import { keyOf, RESOURCES } from '../objects/resources.js';
import { ungateAll } from '../operator/ungate.js';
import { readFailure } from '../sources/access.js';
import { connect } from './connect.js';
import { warn } from './load.js';
import type { SourceOptions } from './options.js';
import { printable } from './terminal.js';

export interface UngateOptions extends SourceOptions {
  namespace?: string;
}

const DONE = { gated: 'ungated', released: 'put back', pinned: 'replaced' };

export async function ungate(options: UngateOptions): Promise<void> {
  const client = new ApiClient(await connect(options));
  const source = { client, namespace: options.namespace, resource: RESOURCES.pods };
  const done = { gated: 0, released: 0, pinned: 0 };
  const left = await ungateAll(source, systemClock, ({ pod, state }) => {
    done[state]++;
    console.log(`${printable(keyOf(pod))} ${DONE[state]}`);
  }).catch((error: unknown) => {
    throw readFailure(error, source);
  });
  for (const state of ['pinned', 'released', 'gated'] as const)
    if (done[state] > 0 || state === 'gated') console.log(`${plural(done[state], 'pod')} ${DONE[state]}`);
  const tell = ({ pod, state, why }: (typeof left)[number]): string =>
    `${keyOf(pod)} is still ${state}: ${why}`;
  // The right to evict is optional, and such a pod runs once its group has a node.
  for (const one of left) if (one.state === 'pinned') warn(tell(one));
  const stuck = left.filter(({ state }) => state !== 'pinned');
  if (stuck.length > 0) throw new SetupError(stuck.map(tell).join('\n'));
}
