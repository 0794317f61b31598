import type { PolicySpec } from '../api/policy.js';
import { stableHash } from './hash.js';
import { type EntryWeight, Seats } from './seats.js';

export interface Entry extends EntryWeight {
  /** Its groups joined by `+`. */
  name: string;
  groups: readonly string[];
}

/** A node group's place in a policy. Slots are numbered in the order in which the policy names them. */
export interface GroupRef {
  index: number;
  entry: number;
  group: string;
}

/** A valid policy's placement rules, arranged for look-up. */
export class CompiledPolicy {
  readonly entries: readonly Entry[];
  readonly slots: readonly GroupRef[];
  /** Undefined when pods wait instead. */
  readonly spillAfterMs: number | undefined;
  private readonly slotByGroup: ReadonlyMap<string, GroupRef>;
  private readonly seatsByRotation: Seats[] = [];

  constructor({ staticWeightList, whenFull, spillAfterSeconds = 0 }: PolicySpec['placement']) {
    this.entries = staticWeightList.map(({ nodeGroupNames, weight, minReplicas, maxReplicas }) => ({
      name: nodeGroupNames.join('+'),
      groups: nodeGroupNames,
      weight,
      min: minReplicas ?? 0,
      max: maxReplicas ?? Infinity,
    }));
    this.slots = this.entries
      .flatMap(({ groups }, entry) => groups.map((group) => ({ entry, group })))
      .map((slot, index) => ({ ...slot, index }));
    this.slotByGroup = new Map(this.slots.map((slot) => [slot.group, slot]));
    this.spillAfterMs = whenFull === 'Spill' ? spillAfterSeconds * 1000 : undefined;
  }

  /** Where a node in these groups counts: in the first that the policy names. */
  slotOf(groups: readonly string[]): GroupRef | undefined {
    let first: GroupRef | undefined;
    for (const group of groups) {
      const slot = this.slotByGroup.get(group);
      if (slot && (!first || slot.index < first.index)) first = slot;
    }
    return first;
  }

  slotsOf(entry: number): GroupRef[] {
    return this.slots.filter((slot) => slot.entry === entry);
  }

  seatsFor({ namespace, name }: { namespace: string; name: string }): Seats {
    const rotation = stableHash(`${namespace}/${name}`) % this.entries.length;
    return (this.seatsByRotation[rotation] ??= new Seats(this.entries, rotation));
  }
}
