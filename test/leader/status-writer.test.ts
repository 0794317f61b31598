import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { StatusWriter } from '../../src/leader/status-writer.js';

t.test('a policy has one write under way, the rest join the next, and no other policy waits', async (t) => {
  const sent = [];
  const writer = new StatusWriter(
    ({ uid }, status) => new Promise((resolve, reject) => sent.push({ uid, status, resolve, reject })),
  );
  const first = writer.write({ uid: 'a' }, { placed: 1 });
  await nextTurn();
  const later = [{ placed: 2 }, { rounds: null }, { placed: 3 }].map((one) =>
    writer.write({ uid: 'a' }, one),
  );
  void writer.write({ uid: 'b' }, { placed: 9 });
  await nextTurn();
  t.same(
    sent.map(({ uid }) => uid),
    ['a', 'b'],
  );
  sent[0].reject(new Error('refused'));
  await t.rejects(first, /refused/);
  await nextTurn();
  t.strictSame(sent[2].status, { placed: 3, rounds: null });
  sent[2].resolve('stored');
  t.same(await Promise.all(later), Array(3).fill('stored'));
});
