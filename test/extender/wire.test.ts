import { readFileSync } from 'node:fs';
import t from 'tap';
import { loadInto } from '../../src/sources/files.js';
import { parseManifests } from '../../src/sources/manifests.js';
import { ClusterState } from '../../src/state/cluster-state.js';
import { FakeClock } from '../support/fake-clock.js';
import { appFor, FakeCluster, NODES } from '../support/fake-cluster.js';
import { node } from '../support/objects.js';

const cluster = new FakeCluster(undefined, undefined, { maxBodyBytes: 2 ** 22 });
cluster.run({ 'spot-0': 7 });
const Pod = { metadata: { labels: { app: 'web', constructor: 'x' } } };
const send = (payload, headers = {}, url = '/filter') =>
  cluster.app.inject({ method: 'POST', url, payload, headers });

t.test('bad requests get 400 and an Error that names the cause', async (t) => {
  const cases = [
    ['', 'the body is empty'],
    ['{"Pod":', 'not valid JSON'],
    ['[]', 'must be a JSON object'],
    ['{"NodeNames":[]}', 'Pod is required'],
    ['{"Pod":null}', /^Pod /],
    ['{"Pod":{"metadata":{"namespace":"Shop "}}}', 'Pod.metadata.namespace must be lower-case'],
    ['{"Pod":{}}', /NodeName.* is required/],
    ['{"Pod":{"metadata":{"labels":{"a":1}}}}', 'Pod.metadata.labels.a must be a string'],
    [`{"Pod":{},"x":${'['.repeat(2000)}${']'.repeat(2000)}}`, 'nested more than'],
  ];
  for (const url of ['/filter', '/prioritize', '/schedule/preempt']) {
    for (const [body, message] of cases) {
      for (const headers of [{}, { 'content-type': 'application/json' }]) {
        const reply = await send(body, headers, url);
        t.match([reply.statusCode, reply.json()], [400, { Error: message }], `${url} ${body.slice(0, 40)}`);
      }
    }
  }
  t.match((await send('{"Pod":{},"NodeNames":[1]}')).json(), {
    Error: 'NodeNames must be a list of strings',
  });
  t.match((await send('{"Pod":{},"Nodes":{"items":[{}]}}')).json(), {
    Error: 'Nodes.items[0].metadata is required',
  });
  t.match((await send('{"Pod":{},"NodeNames":[]}', {}, '/filter?dryRun=yes')).json(), {
    Error: 'dryRun must be',
  });
  t.match((await send('{"Pod":{},"NodeNames":[]}', {}, '/filter?dryrun=true')).json(), {
    Error: 'the only query parameter is dryRun',
  });
  t.match((await send('{}', {}, '/bind')).json(), { Error: 'no route for POST /bind' });
});

t.test('a body with countless faults is judged by its first', async (t) => {
  const numbers = Array(15_000).fill(1);
  const bodies = [
    { Pod: { spec: { containers: numbers } } },
    { Pod: { metadata: { labels: { ...numbers } } } },
    { Pod: { spec: { overhead: { ...numbers.map(() => 'x') } } } },
  ];
  for (const body of bodies) t.notMatch((await send(JSON.stringify(body))).json().Error, ';');
  t.notMatch(
    (await send(JSON.stringify({ Pod, NodeNameToVictims: { ...numbers } }), {}, '/preempt')).json().Error,
    ';',
  );
});

t.test('the limits on nodes and victims grow with the cluster', async (t) => {
  const names = (count) => Array.from({ length: count }, (_, i) => `n${i}`);
  const victims = (count) => ({ a: { pods: names(count).map((UID) => ({ UID })) } });
  const cases = [
    ['/prioritize', NODES.length, (count) => ({ nodenames: names(count) })],
    [
      '/filter',
      NODES.length,
      (count) => ({ nodes: { Items: names(count).map((name) => ({ metadata: { name } })) } }),
    ],
    ['/preempt', NODES.length, (count) => ({ NodeNameToVictims: { ...Array(count).fill(null) } })],
    ['/preempt', cluster.state.pods.size, (count) => ({ NodeNameToMetaVictims: victims(count) })],
  ];
  for (const [url, known, fields] of cases) {
    const most = known + 20_000;
    t.equal((await send({ Pod, ...fields(most) }, {}, url)).statusCode, 200);
    const reply = await send({ Pod, ...fields(most + 1) }, {}, url);
    t.match([reply.statusCode, reply.json().Error], [413, `the limit is ${most}`]);
  }
});

t.test('too many bytes or too many values get 413', async (t) => {
  for (const body of [' '.repeat(2 ** 22 + 1), JSON.stringify(Array(500_000).fill({}))])
    t.equal((await send(body)).statusCode, 413);
  const brackets = JSON.stringify({ Pod, NodeNames: [], note: '\\"[{,'.repeat(300_000) });
  t.equal((await send(brackets)).statusCode, 200, 'brackets in a string do not count');
});

t.test('fields are counted for each object, around those that it holds', async (t) => {
  const status = async (text) => (await send(`{"Pod":{},"NodeNames":[],"x":${text}}`)).statusCode;
  const fields = (count) => Array(count).fill('"":":"').join();
  t.equal(await status(`{"":{${fields(200_000)}},${fields(1000)}}`), 200);
  t.equal(await status(`{${fields(100_000)},"":[{}],${fields(100_000)}}`), 413);
});

t.test('any content type, encoding mark, letter case or unknown field will do', async (t) => {
  const body = JSON.stringify({ pod: { ...Pod, future: 1 }, nodenames: NODES, Nodes: null, future: {} });
  const types = ['application/x-www-form-urlencoded', 'text/plain', 'nonsense'];
  const replies = [
    send(`\uFEFF${body}`),
    send(Buffer.from(`\uFEFF${body}`, 'utf16le')),
    ...types.map((type) => send(body, { 'content-type': type })),
  ];
  for (const reply of await Promise.all(replies))
    t.same(reply.json().NodeNames, ['on-demand-0', 'on-demand-1']);
});

t.test('replies have the shape of the request', async (t) => {
  const items = NODES.map((name) => node(name, 'whatever', 1, { future: { field: [1] } }));
  const reply = await cluster.post('filter', { Pod, Nodes: { items }, NodeNames: null });
  t.strictSame([reply.Nodes, reply.NodeNames], [{ items: items.slice(2, 4) }, null]);
  t.same(await cluster.passed(Pod, []), []);
  t.same((await cluster.post('filter', { Pod, Nodes: { items: null } })).Nodes, { items: [] });
  t.same(await cluster.post('prioritize', { Pod, NodeNames: [] }), []);
  const odd = ['__proto__', 'a","b', 'c\\', 'é\n'];
  t.same(
    Object.keys(
      JSON.parse((await send(JSON.stringify({ Pod, NodeNames: odd }))).body).FailedAndUnresolvableNodes,
    ),
    odd,
  );
  t.same(
    await cluster.post('prioritize', { Pod, NodeNames: odd }),
    odd.map((Host) => ({ Host, Score: 0 })),
  );
});

t.test('nothing is decided before the cluster has been read', async (t) => {
  const app = appFor(new ClusterState(new FakeClock()));
  const ask = (url) => app.inject({ method: 'POST', url, payload: { Pod, NodeNames: NODES } });
  t.match((await ask('/filter')).json(), { NodeNames: null, Error: 'still reading the cluster' });
  t.equal((await ask('/prioritize')).statusCode, 503);
});

// Recorded from kube-scheduler 1.34 by test/e2e/placing.test.ts with RECORD_FIXTURES=1.
for (const shape of ['names', 'nodes']) {
  t.test(`a real scheduler's requests with ${shape} get the replies that it acted on`, async (t) => {
    const { objects, exchanges } = JSON.parse(readFileSync(`test/fixtures/scheduler-${shape}.json`, 'utf8'));
    const [state, manifests] = [new ClusterState(new FakeClock()), { manifests: [], faults: [] }];
    parseManifests(JSON.stringify(objects), shape, manifests);
    loadInto(state, manifests, 'default');
    state.sync = 'fixed';
    const app = appFor(state);
    t.same([...new Set(exchanges.map(({ url }) => url))].sort(), ['/filter', '/preempt', '/prioritize']);
    for (const { url, body, reply } of exchanges)
      t.same((await app.inject({ method: 'POST', url, payload: body })).json(), JSON.parse(reply), url);
  });
}
