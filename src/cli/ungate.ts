import { ApiClient } from '../kube/client.js';
import { systemClock } from '../kube/clock.js';
import { SetupError } from '../kube/errors.js';
import { plural } from '../kube/text.js';
import { keyOf, RESOURCES } from '../objects/resources.js';
import { ungateAll } from '../operator/ungate.js';
import { readFailure } from '../sources/access.js';
import { connect } from './connect.js';
import type { SourceOptions } from './options.js';
import { printable } from './terminal.js';

export interface UngateOptions extends SourceOptions {
  namespace?: string;
}

export async function ungate(options: UngateOptions): Promise<void> {
  const client = new ApiClient(await connect(options));
  const source = { client, namespace: options.namespace, resource: RESOURCES.pods };
  const done = { gated: 0, released: 0 };
  const left = await ungateAll(source, systemClock, ({ pod, state }) => {
    done[state]++;
    console.log(`${printable(keyOf(pod))} ${state === 'gated' ? 'ungated' : 'put back'}`);
  }).catch((error: unknown) => {
    throw readFailure(error, source);
  });
  if (done.released > 0) console.log(`${plural(done.released, 'pod')} put back`);
  console.log(`${plural(done.gated, 'pod')} ungated`);
  if (left.length > 0)
    throw new SetupError(
      left.map(({ pod, state, why }) => `${keyOf(pod)} is still ${state}: ${why}`).join('\n'),
    );
}
