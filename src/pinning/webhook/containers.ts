/** A new pod's containers with an entry's values. */
import type { ContainerValues } from '../../api/containers.js';
import { changesFor } from '../../objects/container-values.js';
import type { PodRecord } from '../../objects/pod.js';
import type { AdmittedSpec } from './admission.js';

type Container = NonNullable<AdmittedSpec['containers']>[number];

/** A variable keeps its place, since later ones may refer to it. */
function envWith(own: Container['env'], wanted: NonNullable<ContainerValues['env']>): Container['env'] {
  const kept = (own ?? []).map((one) => wanted.find(({ name }) => name === one.name) ?? one);
  return [...kept, ...wanted.filter((one) => !kept.includes(one))];
}

export function specWithValues(
  spec: AdmittedSpec,
  { requirements }: PodRecord,
  values: readonly ContainerValues[],
): AdmittedSpec {
  const apply = (container: Container): Container => {
    const isNamed = ({ name }: { name: string }): boolean => name === container.name;
    const [size, wanted] = [requirements.containers.find(isNamed), values.find(isNamed)];
    if (!size || !wanted) return container;
    const changed = { ...container, ...(wanted.env?.length && { env: envWith(container.env, wanted.env) }) };
    const changes = changesFor(size, wanted);
    for (const field of ['requests', 'limits'] as const) {
      const amounts = Object.entries(changes[field]).map(([name, amount]): [string, string] => [
        name,
        String(amount),
      ]);
      if (amounts.length > 0)
        changed.resources = {
          ...changed.resources,
          [field]: { ...changed.resources?.[field], ...Object.fromEntries(amounts) },
        };
    }
    return changed;
  };
  const { containers, initContainers } = spec;
  return {
    ...spec,
    ...(containers && { containers: containers.map(apply) }),
    ...(initContainers && { initContainers: initContainers.map(apply) }),
  };
}
