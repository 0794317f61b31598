/** How many pods can go from entries to domains at most: a maximum flow, by shortest augmenting paths. */

/** `supply` is by entry, `demand` by domain, and `room` by entry and then domain. */
export function mostTransported(
  supply: readonly number[],
  demand: readonly number[],
  room: readonly (readonly number[])[],
): number {
  // The vertices are the entries, the domains, a source and a sink.
  const size = supply.length + demand.length + 2;
  const [source, sink] = [size - 2, size - 1];
  const spare = new Float64Array(size * size);
  const edge = (from: number, to: number): number => from * size + to;
  supply.forEach((pods, entry) => {
    spare[edge(source, entry)] = pods;
    room[entry]?.forEach((most, domain) => (spare[edge(entry, supply.length + domain)] = most));
  });
  demand.forEach((pods, domain) => (spare[edge(supply.length + domain, sink)] = pods));

  for (let total = 0; ;) {
    const reachedFrom = new Map([[source, source]]);
    for (const from of reachedFrom.keys()) {
      for (let to = 0; to < size; to++)
        if (spare[edge(from, to)] && !reachedFrom.has(to)) reachedFrom.set(to, from);
      if (reachedFrom.has(sink)) break;
    }
    if (!reachedFrom.has(sink)) return total;
    const path: [from: number, to: number][] = [];
    for (let to = sink, from; to !== source; to = from)
      path.push([(from = reachedFrom.get(to) ?? source), to]);
    const pods = Math.min(...path.map(([from, to]) => spare[edge(from, to)] ?? 0));
    for (const [from, to] of path) {
      spare[edge(from, to)] = (spare[edge(from, to)] ?? 0) - pods;
      spare[edge(to, from)] = (spare[edge(to, from)] ?? 0) + pods;
    }
    total += pods;
  }
}
