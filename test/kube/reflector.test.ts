import { Readable } from 'node:stream';
import { setImmediate } from 'node:timers/promises';
import fc from 'fast-check';
import { pino } from 'pino';
import t from 'tap';
import { systemClock } from '../../src/kube/clock.js';
import { list } from '../../src/kube/list.js';
import { Reflector } from '../../src/kube/reflector.js';
import { RESOURCES } from '../../src/objects/resources.js';
import { fakeApi } from '../support/fake-api.js';
import { FakeClock } from '../support/fake-clock.js';
import { FakeCluster } from '../support/fake-cluster.js';
import { merge } from '../support/objects.js';
import { until, untilEqual } from '../support/until.js';

const line = (type, object, resourceVersion) =>
  `${JSON.stringify({ type, object: merge(object, { metadata: { resourceVersion } }) })}\n`;

/** A reflector over 7/3 running pods. `watch(n)` waits for its nth watch request, and leaves it to the test. */
async function watching(t, idleMs?, resource = RESOURCES.pods) {
  const cluster = new FakeCluster();
  const state = {
    pods: cluster.run({ 'spot-0': 7, 'on-demand-0': 3 }),
    version: '100',
    logs: [],
    refusals: [],
  };
  // Only the test moves the time, and a back-off ends at once unless the server asked for it.
  const time = new FakeClock();
  const clock = {
    ...systemClock,
    monotonic: () => time.monotonic(),
    sleep: (ms, signal) => systemClock.sleep(ms < 60_000 ? 0 : ms, signal),
  };
  const { client, calls } = await fakeApi(t, async ({ url, response }) => {
    const { afterMs, status } = state.refusals.shift() ?? {};
    if (afterMs) await time.advance(afterMs);
    if (status) response.writeHead(status).end();
    else if (!url.searchParams.has('watch'))
      response.end(JSON.stringify({ metadata: { resourceVersion: state.version }, items: state.pods }));
  });
  const log = pino({ level: 'warn' }, { write: (text) => state.logs.push(text) });
  const stop = new AbortController();
  const reflector = new Reflector(
    { client, resource },
    cluster.state.pods,
    { clock, log, signal: stop.signal },
    () => undefined,
    idleMs,
  );

  const done = reflector.run();
  t.teardown(() => stop.abort());
  const watch = async (n) => {
    const call = await until(
      `watch ${n}`,
      () => calls.filter(({ url }) => url.searchParams.has('watch'))[n - 1],
    );
    return Object.assign(call.response, {
      from: call.url.searchParams.get('resourceVersion'),
      seconds: Number(call.url.searchParams.get('timeoutSeconds')),
    });
  };
  const lists = () => calls.filter(({ url }) => url.searchParams.get('limit') === '500').length;
  return { cluster, state, time, watch, lists, stop, done, reflector };
}

const gone = {
  'a status': (response) => response.writeHead(410).end('{"message":"too old"}'),
  'an event': (response) => response.end(line('ERROR', { code: 410 })),
};
for (const [form, expire] of Object.entries(gone)) {
  t.test(`deletions missed before a 410, as ${form}, are found by the relist`, async (t) => {
    const { cluster, state, watch } = await watching(t);
    (await watch(1)).destroy();
    Object.assign(state, { pods: state.pods.slice(0, 8), version: '200' });
    expire(await watch(2));
    t.equal((await watch(3)).from, '200');
    t.equal(cluster.state.pods.size, 8);
    for (let i = 0; i < 2; i++) t.same(await cluster.passed(cluster.pod()), ['on-demand-0', 'on-demand-1']);
  });
}

t.test('a silent connection is replaced', async (t) => {
  const { watch } = await watching(t, 200);
  (await watch(1)).flushHeaders();
  t.equal((await watch(2)).from, '100');
});

t.test('a quiet watch ends before it would count as dead, and its renewal is no fault', async (t) => {
  const { state, time, watch, lists, reflector } = await watching(t);
  for (let n = 1; n <= 5; n++) {
    const response = await watch(n);
    response.flushHeaders();
    await untilEqual('the age', () => reflector.silentMs, 0);
    t.ok(response.seconds >= 45 && response.seconds <= 60);
    await time.advance(response.seconds * 1000);
    response.end();
  }
  await watch(6);
  t.same([lists(), state.logs, reflector.current], [1, [], true]);
});

for (const [uncached, versions] of [
  [undefined, ['100', '100', '100', '100']],
  [true, ['100', '100', '100', '300']],
])
  t.test(`only without bookmarks does a whole, quiet watch move its version on (${uncached})`, async (t) => {
    const { state, time, watch, reflector } = await watching(t, undefined, { ...RESOURCES.pods, uncached });
    const seen = [];
    for (const [index, seconds] of [60, 5, 60, 0].entries()) {
      const response = await watch(index + 1);
      seen.push(response.from);
      response.flushHeaders();
      await untilEqual('the age', () => reflector.silentMs, 0);
      await time.advance(seconds * 1000);
      state.version = String(100 * (index + 2));
      response.end();
    }
    t.same(seen, versions);
  });

for (const ending of ['end', 'destroy']) {
  t.test(`a server that has gone back is listed again, after the watch's ${ending}`, async (t) => {
    const { cluster, state, watch } = await watching(t);
    const first = await watch(1);
    const moved = merge(state.pods[0], { spec: { nodeName: 'on-demand-1' } });
    Object.assign(state, { pods: [moved], version: '50' });
    first[ending]();
    t.equal((await watch(2)).from, '50');
    t.same(
      [...cluster.state.pods.values()].map(({ node }) => node),
      ['on-demand-1'],
      'even an object whose version is the same',
    );
  });
}

const outages = {
  'a brief outage': [[{ status: 503, afterMs: 2000 }], '100'],
  'a minute of 429s': [[0, 30_000, 30_000].map((afterMs) => ({ status: 429, afterMs })), '100'],
  'a long outage': [Array(3).fill({ status: 503, afterMs: 2000 }), '200'],
  'a long wait for an answer': [[{ afterMs: 4000 }], '200'],
  'a long outage that ends in a 429': [[{ status: 503 }, { status: 429, afterMs: 4000 }], '200'],
};
for (const [what, [refusals, from]] of Object.entries(outages)) {
  t.test(`after ${what}, ${from === '100' ? 'the watch resumes' : 'a list follows'}`, async (t) => {
    const { state, watch } = await watching(t);
    const first = await watch(1);
    Object.assign(state, { refusals, version: '200' });
    first.destroy();
    t.equal((await watch(2)).from, from);
  });
}

t.test('the time for which a connection was dead counts as an outage, and as age', async (t) => {
  const { state, time, watch, reflector } = await watching(t);
  const first = await watch(1);
  await time.advance(75_000);
  Object.assign(state, { pods: [], version: '200' });
  first.destroy();
  t.equal((await watch(2)).from, '200');
  t.equal(reflector.silentMs, 75_000);
});

t.test('an unreadable object is dropped, with no list and one warning a minute', async (t) => {
  const { cluster, state, time, watch, lists } = await watching(t);
  const [changed, deleted, other] = state.pods.map((pod) => merge(pod, { spec: { containers: 7 } }));
  const events = Array.from({ length: 50 }, (_, i) => line('MODIFIED', changed, `${101 + i}`));
  const first = await watch(1);
  state.version = '200';
  first.end(events.join('') + line('DELETED', merge(deleted, { metadata: { labels: 7 } }), '160'));
  const second = await watch(2);
  t.same([second.from, lists(), cluster.state.pods.size], ['160', 1, 8]);
  await time.advance(60_000);
  second.end(line('MODIFIED', other, '161') + line('MODIFIED', state.pods[0], '162'));
  await watch(3);
  t.ok(cluster.state.pods.get(changed.metadata.uid), 'it is back once it can be read');
  t.has(
    state.logs.map((text) => JSON.parse(text)),
    {
      length: 2,
      0: { object: changed.metadata.name, total: 1 },
      1: { object: other.metadata.name, total: 51 },
    },
  );
});

for (const event of [
  '{"type":"ADDED"}',
  '{"type":"MOVED","object":{"metadata":{"resourceVersion":"101"}}}',
  '{"type":"ADD',
  '{"type":"ADDED","object":{"metadata":{"resourceVersion":"101"}}}',
  'null',
]) {
  t.test(`the event ${event} is logged and leads to a relist`, async (t) => {
    const { cluster, state, watch } = await watching(t);
    const first = await watch(1);
    state.version = '200';
    first.write(`${event}\n`);
    t.equal((await watch(2)).from, '200');
    t.equal(cluster.state.pods.size, 10);
    t.match(state.logs.at(-1), 'malformed event');
  });
}

t.test('a pod made again under its name between two lists is another pod', async (t) => {
  const { cluster, state, watch } = await watching(t);
  const first = await watch(1);
  const [old] = state.pods;
  state.pods[0] = merge(old, { metadata: { uid: 'reborn' }, spec: { nodeName: 'on-demand-1' } });
  gone['a status'](first);
  await watch(2);
  t.notOk(cluster.state.pods.get(old.metadata.uid));
  t.same(
    [...cluster.state.podIndex.placed.of(cluster.owner.metadata.uid)],
    [
      [['spot'], 6],
      [['on-demand'], 4],
    ],
  );
});

t.test('a watch resumes from the last delete or bookmark, and never from earlier', async (t) => {
  const { state, watch } = await watching(t);
  const first = await watch(1);
  state.version = '1760342223637167018';
  first.end(line('DELETED', state.pods[0], '150'));
  const second = await watch(2);
  t.equal(second.from, '150');
  second.end(
    line('BOOKMARK', {}, '1760342223637167018') + line('MODIFIED', state.pods[1], '1760342223637167017'),
  );
  t.equal((await watch(3)).from, '1760342223637167018');
});

t.test('an event may be cut anywhere, even inside a character', async (t) => {
  const { cluster, watch } = await watching(t);
  const response = await watch(1);
  for (const byte of Buffer.from(line('ADDED', cluster.pod({ metadata: { uid: 'é✓' } }), '101')))
    await new Promise((sent) => response.write(Buffer.of(byte), sent));
  t.ok(await until('the pod', () => cluster.state.pods.get('é✓')));
});

t.test('shutdown during a watch or a backoff logs nothing', async (t) => {
  for (const backingOff of [false, true]) {
    const { state, watch, stop, done, reflector } = await watching(t);
    const response = await watch(1);
    if (backingOff) response.writeHead(429, { 'retry-after': '60' }).end();
    else response.flushHeaders();
    await untilEqual('current', () => reflector.current, !backingOff);
    let ended = false;
    void done.then(() => (ended = true));
    stop.abort();
    await until('the end, well before the backoff would be over', () => ended, 20_000);
    t.same(state.logs, []);
  }
});

t.test('a list is read whole across pages, whatever its items hold', async (t) => {
  const plain = (i) => ({ metadata: { name: `${i}`, note: 'é},{"metadata":{'.repeat(40) } });
  const nested = (i) => ({ ...plain(i), templates: Array(50).fill({ metadata: {} }) });
  const pages = [plain, nested].map((item) => Array.from({ length: 400 }, (_, i) => item(i)));
  const { client } = await fakeApi(t, ({ url, response }) => {
    const last = url.searchParams.has('continue');
    response.end(
      JSON.stringify({
        items: pages[Number(last)],
        metadata: { resourceVersion: '7', continue: last ? '' : 'more' },
      }),
    );
  });
  const items = [];
  t.equal(await list({ client, resource: RESOURCES.pods }, (item) => items.push(item)), '7');
  t.equal(JSON.stringify(items), JSON.stringify(pages.flat()));
});

t.test('a page may arrive in any pieces', async (t) => {
  const plain = { metadata: { name: 'é},{"metadata":{' } };
  const item = fc.constantFrom(plain, { ...plain, items: [plain, plain] });
  const property = fc.asyncProperty(fc.array(item), fc.integer({ min: 1, max: 200 }), async (items, size) => {
    const page = Buffer.from(JSON.stringify({ metadata: { resourceVersion: '7' }, items }));
    async function* pieces() {
      for (let at = 0; at < page.length; at += size) yield await setImmediate(page.subarray(at, at + size));
    }
    const client = { open: async () => Readable.from(pieces()) };
    const read = [];
    const version = await list({ client, resource: RESOURCES.pods }, (one) => read.push(one));
    return version === '7' && JSON.stringify(read) === JSON.stringify(items);
  });
  await t.resolves(fc.assert(property));
});
