/** The scheduler's request for the next pod of the synthetic cluster's first workload, and how long it takes. */
import { Agent, request } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Json, merge } from '../test/support/objects.js';
import { NODE_COUNT, nodeName, syntheticPod, times } from './synthetic-objects.js';

const agent = new Agent({ keepAlive: true });

export const Pod = merge(JSON.parse(syntheticPod(0, 999, 1, 0)) as Json, {
  spec: { nodeName: '' },
  status: null,
});
export const withNames = (count: number, pod = Pod): Buffer =>
  Buffer.from(JSON.stringify({ Pod: pod, Nodes: null, NodeNames: times(count, nodeName) }));
export const names = withNames(NODE_COUNT);

export function timeRequest(url: string, body: Buffer): Promise<number> {
  const started = performance.now();
  return new Promise((resolve, reject) => {
    request(url, { method: 'POST', agent, headers: { 'content-type': 'application/json' } }, (response) => {
      if (response.statusCode !== 200) reject(new Error(`${url} answered ${response.statusCode}`));
      response.resume().on('end', () => resolve(performance.now() - started));
    })
      .on('error', reject)
      .end(body);
  });
}

/** Asks at most 200 times a second, more than a scheduler does at this size, until `disturbance` is over. */
export async function during(url: string, disturbance: Promise<unknown>): Promise<number[]> {
  let over = false;
  void disturbance.finally(() => (over = true));
  const samples: number[] = [];
  while (!over) {
    samples.push(await timeRequest(url, names));
    await sleep(4);
  }
  return samples;
}
