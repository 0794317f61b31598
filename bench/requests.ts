/** How long requests take, beside a do-nothing extender that gets the same body and sends a reply of the same size. */
import { setTimeout as sleep } from 'node:timers/promises';
import { merge, spreading } from '../test/support/objects.js';
import { printFigure, printHeading, printRatio, type Target } from './figures.js';
import { names, Pod, withNames } from './filter-requests.js';
import { startScript, SyntheticCluster } from './stage.js';
import { NODE_COUNT, syntheticNode, times } from './synthetic-objects.js';
import { at, during, interleave, interleaveCalls, type Samples } from './timed-requests.js';

const wholeNodes = Buffer.from(
  JSON.stringify({ Pod, Nodes: { items: times(1000, syntheticNode) }, NodeNames: null }),
);

function printBoth(
  measure: string,
  ours: Samples | undefined,
  baseline: Samples | undefined,
  atMost?: number,
): void {
  const target = atMost === undefined ? undefined : { atMost };
  printRatio(`${measure}, median`, 'ms', at(0.5, ours), at(0.5, baseline), target);
  printRatio(`${measure}, p99`, 'ms', at(0.99, ours), at(0.99, baseline), target);
}

/** A timing of the wrong answer would mean nothing. */
async function checkAnswer(url: string): Promise<void> {
  const { NodeNames } = (await (await fetch(`${url}/filter`, { method: 'POST', body: names })).json()) as {
    NodeNames: string[];
  };
  if (NodeNames.length !== 100)
    throw new Error(`/filter passed ${NodeNames.length} nodes instead of one window`);
}

export async function benchRequests(): Promise<void> {
  const baseline = await startScript('baseline-server');
  const start = async (
    pods: number,
    policies: number,
  ): Promise<{ cluster: SyntheticCluster; url: string; stop(): Promise<unknown> }> => {
    const cluster = await SyntheticCluster.start(pods, policies);
    const { url, process } = await cluster.startReplica();
    await checkAnswer(url);
    return { cluster, url, stop: () => Promise.all([process.stop(), cluster.server.process.stop()]) };
  };
  const [large, fewPolicies, small] = [
    await start(150_000, 1000),
    await start(150_000, 10),
    await start(15_000, 10),
  ];
  await large.cluster.settle();

  printHeading('Requests');
  const callsBefore = await large.cluster.control('calls');
  for (const verb of ['filter', 'prioritize']) {
    const urls = [large, fewPolicies, small].map(({ url }) => `${url}/${verb}`);
    const [ofIdle, ofLarge, ofFewPolicies, ofSmall] = await interleave(
      [`${baseline.url}/${verb}`, ...urls],
      [names],
      600,
    );
    printBoth(`\`/${verb}\` with 5,000 names against doing nothing`, ofLarge, ofIdle, 1.5);
    printBoth(`\`/${verb}\` at 150,000 pods against 15,000`, ofFewPolicies, ofSmall, 1.2);
    printBoth(`\`/${verb}\` at 1,000 policies against 10`, ofLarge, ofFewPolicies, 1.2);
  }
  await Promise.all([fewPolicies.stop(), small.stop()]);
  const compare = async (
    measure: string,
    paths: [string, string],
    bodies: Buffer[],
    count: number,
    target?: Target,
  ): Promise<void> => {
    const [ours, theirs] = await interleave([large.url + paths[0], baseline.url + paths[1]], bodies, count);
    printRatio(`${measure}, median`, 'ms', at(0.5, ours), at(0.5, theirs), target);
  };
  await compare(
    '`/prioritize` with 100 names against doing nothing',
    ['/prioritize', '/prioritize'],
    [withNames(100)],
    600,
  );
  // A pod that comes back from its zone is not steered, so it is first asked about without the spread.
  const zoned = [names, withNames(NODE_COUNT, merge(Pod, spreading('app-0')))];
  const [ofZoned, ofPlain] = await interleaveCalls(
    [zoned, [names]].map((bodies) => ({ url: `${large.url}/filter`, bodies })),
    200,
  );
  printRatio(
    '`/filter` for a pod with a zone spread against a plain one, median',
    'ms',
    at(0.5, ofZoned),
    at(0.5, ofPlain),
    { atMost: 3 },
  );
  await compare('`/filter` as a dry run against an echo', ['/filter?dryRun=true', '/echo'], [names], 100);
  await compare(
    '`/filter` with 1,000 whole nodes against doing nothing',
    ['/filter', '/filter'],
    [wholeNodes],
    8,
    { atMost: 1.5 },
  );
  printFigure(
    'API calls during all these requests',
    '',
    [(await large.cluster.control('calls')) - callsBefore],
    { atMost: 0 },
  );

  for (const verb of ['filter', 'prioritize']) {
    const [quiet, churning, relisting]: [Samples, Samples, Samples] = [[], [], []];
    const url = `${large.url}/${verb}`;
    for (let round = 0; round < 3; round++) {
      quiet.push(await during(url, names, sleep(5000)));
      churning.push(await during(url, names, large.cluster.control('churn?events=5000&perSecond=1000')));
      relisting.push(await during(url, names, large.cluster.control('expire')));
      await large.cluster.settle();
    }
    printRatio(
      `\`/${verb}\` at 1,000 pod events a second against quiet, p99`,
      'ms',
      at(0.99, churning),
      at(0.99, quiet),
      { atMost: 3 },
    );
    printRatio(
      `\`/${verb}\` during a relist against quiet, p99`,
      'ms',
      at(0.99, relisting),
      at(0.99, quiet),
      { atMost: 3 },
    );
    printFigure(`\`/${verb}\`, slowest request under either`, 'ms', [
      Math.max(...churning.flat(), ...relisting.flat()),
    ]);
  }
  await Promise.all([large.stop(), baseline.process.stop()]);
}
