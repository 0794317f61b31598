import fc from 'fast-check';
import t from 'tap';
import { CompiledPolicy } from '../../src/seats/compiled-policy.js';
import { Seats } from '../../src/seats/seats.js';
import { Proxy } from '../support/proxy.js';
import { walkSeats } from '../support/reference-seats.js';

const quota = (weight, min = 0, max = Infinity) => ({ weight, min, max });
const seatsOf = (...quotas) =>
  new Seats(
    quotas.map((one) => (typeof one === 'number' ? quota(one) : one)),
    0,
  );
const total = (numbers) => numbers.reduce((sum, number) => sum + number, 0);

t.test('worked examples', async (t) => {
  const cases = [
    [
      [7, 3],
      { 0: [0, 0], 1: [1, 0], 2: [1, 1], 3: [2, 1], 10: [7, 3], 20: [14, 6], 1000000: [700000, 300000] },
    ],
    [[3, 2, 1], { 12: [6, 4, 2], 13: [7, 4, 2], 14: [7, 5, 2] }],
    [[17, 11, 6], { 5: [2, 2, 1], 6: [3, 2, 1], 7: [4, 2, 1] }],
    [[3, 1], { 2: [1, 1] }],
    [[1, 4], { 10: [2, 8] }],
    [[0, 1], { 10: [0, 10] }],
    [[1, quota(0, 2)], { 1: [0, 1], 2: [0, 2], 10: [8, 2] }],
    [[9, quota(1, 1)], { 3: [2, 1] }],
    [[1, quota(1, 2)], { 10: [5, 5] }],
    [[quota(5, 2), quota(1, 2), quota(1, 2)], { 3: [1, 1, 1] }],
    [[quota(1, 0, 20), 0], { 15: [15, 0], 26: [20, 6] }],
    [[quota(1, 0, 2), quota(1, 0, 3)], { 10: [2, 3] }],
    [[2 ** 31, 2 ** 31 - 1, 1], { 1000001: [500001, 500000, 0] }],
    [[2 ** 53 - 2, 2 ** 53 - 1], { 2147483647: [1073741823, 1073741824] }],
  ];
  for (const [quotas, splits] of cases) {
    for (const [replicas, split] of Object.entries(splits)) {
      t.same(seatsOf(...quotas).split(Number(replicas)), split, `${JSON.stringify(quotas)} at ${replicas}`);
    }
  }
});

const weight = fc.oneof(fc.nat(10), fc.nat(10), fc.maxSafeNat());
const quotas = fc
  .array(fc.tuple(weight, fc.nat(4), fc.option(fc.nat(15))), { minLength: 1, maxLength: 6 })
  .map((all) => all.map(([weight, min, more]) => quota(weight, min, more === null ? Infinity : min + more)))
  .filter((all) => all.some(({ weight }) => weight > 0));
const holds = (t, property) =>
  t.doesNotThrow(() =>
    fc.assert(fc.property(quotas, fc.nat(5), fc.nat(60), property), { seed: 1, numRuns: 500 }),
  );

t.test('the closed form equals the sequence walked seat by seat', async (t) => {
  holds(t, (all, turn, replicas) => {
    const seats = new Seats(all, turn % all.length);
    const walked = walkSeats(all, turn % all.length, replicas);
    return Array.from({ length: replicas }).every((_, i) => seats.ownerOf(i + 1) === (walked[i] ?? -1));
  });
});

t.test('a split of any size ends where the numbers of the seats say', async (t) => {
  holds(t, (all, turn, size) => {
    const seats = new Seats(all, turn % all.length);
    const replicas = size ** 5;
    return seats
      .split(replicas)
      .every(
        (share, i) =>
          seats.next(i, share) > replicas && (share === 0 || seats.next(i, share - 1) <= replicas),
      );
  });
});

t.test('the next vacant seats are the lowest that are not taken', async (t) => {
  holds(t, (all, turn, count) => {
    const seats = new Seats(all, turn % all.length);
    const most = seats.split(40);
    const taken = all.map((_, i) => (count * (i + 3)) % 7);
    const seen = all.map(() => 0);
    const vacant = walkSeats(all, turn % all.length, 40).filter((entry) => ++seen[entry] > taken[entry]);
    const wanted = taken.map(
      (pods, i) => pods + vacant.slice(0, count).filter((entry) => entry === i).length,
    );
    return seats.fill(taken, most, count).shares.join() === wanted.join();
  });
});

t.test('a split reads each entry a few times, however many entries and replicas there are', async (t) => {
  for (const replicas of [50, 1_000_003]) {
    let reads = 0;
    const counted = (weight) => new Proxy(quota(weight), { get: (own, key) => (reads++, own[key]) });
    const seats = seatsOf(...Array.from({ length: 100 }, (_, i) => counted(1 + (i % 7))));
    seats.splitNearest(
      replicas,
      Array.from({ length: 100 }, (_, i) => (i % 2) * replicas),
    );
    seats.ownerOf(replicas);
    t.ok(reads < 20 * 100, `${reads} reads at ${replicas}`);
  }
});

t.test('a split adds up to replicas unless capped, and no share falls as replicas grow', async (t) => {
  holds(t, (all, turn, size) => {
    const seats = new Seats(all, turn % all.length);
    const replicas = size ** 3;
    const [split, next] = [seats.split(replicas), seats.split(replicas + 1)];
    return (
      total(split) === Math.min(replicas, total(all.map(({ max }) => max))) &&
      split.every((share, i) => share <= next[i])
    );
  });
});

t.test('entries of weight 0 come after every weighted seat, in turns', async (t) => {
  const seats = seatsOf(1, 0, 0);
  t.ok(seats.next(0, 2 ** 31) < seats.next(1, 0));
  t.ok(seats.next(1, 0) < seats.next(2, 0) && seats.next(2, 0) < seats.next(1, 1));
});

t.test("a fleet's odd replicas are spread, and always the same way", async (t) => {
  const compiled = new CompiledPolicy({
    staticWeightList: ['a', 'b', 'c'].map((name) => ({ nodeGroupNames: [name], weight: 1 })),
  });
  const firsts = Array.from({ length: 300 }, (_, i) =>
    compiled.seatsFor({ namespace: 'shop', name: `app-${i}` }).ownerOf(1),
  );
  for (const entry of [0, 1, 2]) t.ok(firsts.filter((first) => first === entry).length > 70);
  t.same(
    firsts.slice(0, 8),
    [0, 2, 2, 0, 0, 2, 1, 1],
    'a change here would move the pods of running workloads',
  );
});

t.test(
  'ordinals have the entries that 0.1.0 gave them, also beside an entry that gets no seats',
  async (t) => {
    const staticWeightList = [1, 1, 0].map((weight, index) => ({ nodeGroupNames: [`${index}`], weight }));
    const compiled = new CompiledPolicy({ staticWeightList });
    const firsts = Array.from({ length: 8 }, (_, i) =>
      compiled.seatsFor({ namespace: 'shop', name: `app-${i}`, firstOrdinal: 0 }).ownerOf(1),
    );
    t.same(firsts, [0, 0, 0, 0, 0, 0, 1, 1]);
  },
);

t.test('an entry that gets no seats changes no other seat, wherever it stands', async (t) => {
  const seatsWith = (name, ...weights) => {
    const staticWeightList = weights.map((weight, index) => ({ nodeGroupNames: [`${index}`], weight }));
    const seats = new CompiledPolicy({ staticWeightList }).seatsFor({ namespace: 'shop', name });
    const seated = [...weights.keys()].filter((entry) => weights[entry] > 0);
    return [1, 2, 3, 4, 5, 6].map((seat) => seated.indexOf(seats.ownerOf(seat)));
  };
  const names = Array.from({ length: 50 }, (_, index) => `app-${index}`);
  for (const weights of [
    [1, 1, 0],
    [0, 1, 1],
    [1, 0, 1, 0],
  ])
    t.same(
      names.map((name) => seatsWith(name, ...weights)),
      names.map((name) => seatsWith(name, 1, 1)),
    );
});

t.test('counts are their own nearest split if, and only if, an exact tie could have fallen so', async (t) => {
  const cases = [
    [
      [1, 1],
      [2, 3],
      [2, 3],
    ],
    [
      [1, 1],
      [3, 2],
      [3, 2],
    ],
    [
      [1, 1],
      [1, 4],
      [2, 3],
    ],
    [
      [3, 1],
      [2, 0],
      [2, 0],
    ],
    [
      [7, 3],
      [3, 2],
      [3, 2],
    ],
    [
      [7, 3],
      [4, 1],
      [4, 1],
    ],
    [
      [7, 3],
      [6, 4],
      [7, 3],
    ],
    [
      [1, 1, 1],
      [0, 1, 1],
      [0, 1, 1],
    ],
    [
      [3, quota(1, 1)],
      [2, 0],
      [1, 1],
    ],
    [
      [1, quota(1, 0, 2)],
      [2, 3],
      [3, 2],
    ],
  ];
  for (const [quotas, counts, nearest] of cases)
    t.same(seatsOf(...quotas).splitNearest(total(counts), counts), nearest, JSON.stringify([quotas, counts]));
});
