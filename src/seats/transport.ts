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

  let total = 0;
  const send = (path: readonly number[]): void => {
    const steps = path.slice(1).map((to, index) => [path[index] ?? source, to] as const);
    const pods = Math.min(...steps.map(([from, to]) => spare[edge(from, to)] ?? 0));
    for (const [from, to] of steps) {
      spare[edge(from, to)] = (spare[edge(from, to)] ?? 0) - pods;
      spare[edge(to, from)] = (spare[edge(to, from)] ?? 0) + pods;
    }
    total += pods;
  };

  // The direct paths need no search, and carry nearly everything.
  for (let entry = 0; entry < supply.length; entry++) {
    for (let domain = supply.length; domain < source && spare[edge(source, entry)]; domain++)
      if (spare[edge(entry, domain)] && spare[edge(domain, sink)]) send([source, entry, domain, sink]);
  }
  for (;;) {
    const paths = new Map([[source, [source]]]);
    for (const [from, path] of paths) {
      if (paths.has(sink)) break;
      for (let to = 0; to < size; to++)
        if (spare[edge(from, to)] && !paths.has(to)) paths.set(to, [...path, to]);
    }
    const found = paths.get(sink);
    if (!found) return total;
    send(found);
  }
}
