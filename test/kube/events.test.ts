import t from 'tap';
import { EventRecorder } from '../../src/kube/events.js';
import { RESOURCES } from '../../src/objects/resources.js';
import { fakeApi } from '../support/fake-api.js';
import { fakeRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';

t.test('a repeated event is sent once', async (t) => {
  const { client, calls } = await fakeApi(t, ({ response }) => response.end('{}'));
  const recorder = new EventRecorder(client, fakeRuntime(t));
  for (const message of ['first', 'first', 'second']) {
    recorder.record({
      resource: RESOURCES.pods,
      object: { namespace: 'shop', uid: 'u' },
      type: 'Normal',
      reason: 'R',
      message,
    });
    await until(message, () => calls.some(({ body }) => body.includes(message)));
  }
  t.equal(calls.length, 2);
});

t.test('an event is repeated after ten minutes', async (t) => {
  const [runtime, sent] = [fakeRuntime(t), []];
  const recorder = new EventRecorder({ json: async ({ body }) => sent.push(body.firstTimestamp) }, runtime);
  for (let minute = 0; minute < 25; minute++) {
    recorder.record({
      resource: RESOURCES.pods,
      object: { namespace: 'shop', uid: 'u' },
      type: 'Normal',
      reason: 'R',
      message: 'again',
    });
    await runtime.clock.advance(60_000);
  }
  t.same(
    sent.map((time) => time.slice(11, 16)),
    ['00:00', '00:10', '00:20'],
  );
});

t.test('an event that could not be sent for ten minutes is given up', async (t) => {
  const [runtime, sent] = [fakeRuntime(t), []];
  const json = async ({ body }) => {
    if (runtime.clock.monotonic() < 12 * 60_000) throw new Error('unreachable');
    sent.push(body.message);
  };
  const recorder = new EventRecorder({ json }, runtime);
  for (const message of ['old', 'recent']) {
    recorder.record({
      resource: RESOURCES.pods,
      object: { namespace: 'shop', uid: 'u' },
      type: 'Normal',
      reason: 'R',
      message,
    });
    await runtime.clock.advance(7 * 60_000);
  }
  t.same(sent, ['recent']);
});
