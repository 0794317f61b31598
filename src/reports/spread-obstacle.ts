import { listSome, plural } from '../kube/text.js';
import type { PodRecord } from '../objects/pod.js';
import { admittingDomains } from '../seats/spread.js';
import type { Governed } from '../split/governed.js';
import { Topology } from '../split/topology.js';

/** What a waiting pod's topology spread allows, if that alone keeps it from the room that these entries have. */
export function spreadObstacle(
  governed: Governed,
  pod: PodRecord,
  entries: readonly number[],
): string | undefined {
  const { compiled, revision } = governed;
  const topology = Topology.of(governed, pod);
  if (!topology) return undefined;
  const { spread, domains } = topology;
  const admits = admittingDomains(spread, topology.countFor(revision));
  const roomy = [...domains.keys()].filter((domain) =>
    entries.some((entry) => topology.roomIn({ entry, domain }, 1) > 0),
  );
  const { topologyKey, maxSkew, minDomains, honorsAffinity } = spread;
  const rule = `its topology spread over ${topologyKey} (maxSkew ${maxSkew}${minDomains > 1 ? `, minDomains ${minDomains}` : ''})`;
  const pinned = domains.filter((_, domain) => entries.some((entry) => topology.isUsable({ entry, domain })));
  if (pod.pin && honorsAffinity && roomy.length > 0 && pinned.length < minDomains)
    return `${rule} counts only the ${plural(pinned.length, 'domain')} of its pin`;
  if (roomy.length === 0 || roomy.some((domain) => admits[domain])) return undefined;
  const allowed = domains.filter((_, domain) => admits[domain]).sort();
  const names = entries.map((entry) => compiled.entries[entry]?.name ?? '');
  const what =
    allowed.length > 0
      ? `allows only ${listSome(allowed)}, where there is no room in ${listSome(names)}`
      : `allows no more pods with fewer than ${minDomains} domains`;
  return `${rule} ${what}`;
}
