/** A pod of a Job or a pool is never replaced, so the one pin that it gets must also admit the groups that it would try next. */
import { withFallback } from '../seats/pins.js';
import { isPool } from '../seats/selection.js';
import type { PinChooser, PinOption, PinQuery } from './chooser.js';

/** The option with as many of the others as can be its fallbacks, and whether that is all of them. */
function loosen(
  { compiled, revision, hasOwnTerms }: PinQuery,
  option: PinOption,
  others: readonly PinOption[],
): [PinOption, isComplete: boolean] {
  let { pin } = option;
  let isComplete = true;
  const mostPods = isPool(revision.owner) ? Infinity : revision.replicas;
  for (const other of others.filter((one) => one !== option)) {
    // The scheduler chooses between the groups, and knows of no maximum.
    const mayOverflow = other.entry !== option.entry && (compiled.entries[other.entry]?.max ?? 0) < mostPods;
    const loosened = mayOverflow ? undefined : withFallback(pin, other.pin, hasOwnTerms);
    isComplete &&= loosened !== undefined;
    pin = loosened ?? pin;
  }
  return [{ ...option, pin }, isComplete];
}

/** Where one pin cannot admit every fallback, the pod is sent to the first that has room now, or else could have. */
export function jobPin(
  chooser: PinChooser,
  query: PinQuery,
  best: PinOption,
  options: readonly PinOption[],
): PinOption {
  const maySpill = query.compiled.spillAfterMs !== undefined;
  const allowed = [...new Set([best, ...options])].filter(({ entry }) => maySpill || entry === best.entry);
  const [loosened, isComplete] = loosen(query, best, allowed);
  if (isComplete) return loosened;
  const other =
    allowed.find((option) => chooser.roomFor(query, option)) ??
    allowed.find((option) => !chooser.isShort(query, option) && chooser.suits(query, option));
  return other ? loosen(query, other, allowed)[0] : loosened;
}
