/** Times requests at the client, on connections that stay open. */
import http from 'node:http';
import https from 'node:https';
import { setTimeout as sleep } from 'node:timers/promises';
import { quantile } from './figures.js';
import { times } from './synthetic-objects.js';

const ROUNDS = 5;

function timeRequest(url: string, body: Buffer): Promise<number> {
  const started = performance.now();
  return new Promise((resolve, reject) => {
    (url.startsWith('https:') ? https : http)
      .request(url, { method: 'POST', headers: { 'content-type': 'application/json' } }, (response) => {
        if (response.statusCode !== 200) reject(new Error(`${url} answered ${response.statusCode}`));
        response.resume().on('end', () => resolve(performance.now() - started));
      })
      .on('error', reject)
      .end(body);
  });
}

/** Asks at most 200 times a second, more than a scheduler does at this size, until `disturbance` is over. */
export async function during(url: string, body: Buffer, disturbance: Promise<unknown>): Promise<number[]> {
  let over = false;
  void disturbance.finally(() => (over = true));
  const samples: number[] = [];
  while (!over) {
    samples.push(await timeRequest(url, body));
    await sleep(4);
  }
  return samples;
}

/** For each round, one URL's times. */
export type Samples = number[][];

export const at = (q: number, samples: Samples = []): number[] => samples.map((round) => quantile(round, q));

/**
 * Makes the calls in turn, so that whatever disturbs one disturbs all. A first round warms up and is dropped.
 * Of several bodies, only the last is timed.
 */
export async function interleaveCalls(
  calls: { url: string; bodies: Buffer[] }[],
  count: number,
): Promise<Samples[]> {
  const samples = calls.map(() => times(ROUNDS + 1, (): number[] => []));
  for (let round = 0; round <= ROUNDS; round++) {
    for (let i = 0; i < count; i++) {
      for (const [index, { url, bodies }] of calls.entries()) {
        let last = NaN;
        for (const body of bodies) last = await timeRequest(url, body);
        samples[index]?.[round]?.push(last);
      }
    }
  }
  return samples.map((rounds) => rounds.slice(1));
}

export const interleave = (urls: string[], bodies: Buffer[], count: number): Promise<Samples[]> =>
  interleaveCalls(
    urls.map((url) => ({ url, bodies })),
    count,
  );
