import t from 'tap';
import { EventRecorder } from '../../src/kube/events.js';
import { fakeApi } from '../support/fake-api.js';
import { fakeRuntime } from '../support/runtime.js';
import { until } from '../support/until.js';

t.test('a repeated event is sent once', async (t) => {
  const { client, calls } = await fakeApi(t, ({ response }) => response.end('{}'));
  const recorder = new EventRecorder(client, fakeRuntime(t));
  for (const message of ['first', 'first', 'second']) {
    recorder.record({ about: { namespace: 'shop', uid: 'u' }, type: 'Normal', reason: 'R', message });
    await until(message, () => calls.some(({ body }) => body.includes(message)));
  }
  t.equal(calls.length, 2);
});
