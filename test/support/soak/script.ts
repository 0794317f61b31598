/** Which actions make up each step. They are dealt from shuffled decks, so that a short run has every kind. */
import { type ActionName, ACTIONS } from './actions.js';
import type { Dice } from './dice.js';

/** Besides one of each kind. */
const MORE: ActionName[] = ['scale', 'scale', 'scale', 'removePods', 'roll', 'reweigh'];
/** A step's actions follow each other without waiting for the cluster to settle. */
const STEP_SIZES = [1, 2, 2, 2, 3, 3, 3, 3, 3];
/** These steps begin with `holdMoves`. */
const HELD_STEPS = 3;

export const STEPS_IN_A_DECK = STEP_SIZES.length;

function deal(dice: Dice): ActionName[][] {
  const kinds = (Object.keys(ACTIONS) as ActionName[]).filter((name) => name !== 'holdMoves');
  const cards = dice.shuffle([...kinds, ...MORE]);
  const steps = dice.shuffle(STEP_SIZES).map((size) => cards.splice(0, size));
  for (const step of steps.slice(0, HELD_STEPS)) step.unshift('holdMoves');
  return dice.shuffle(steps);
}

export function scriptOf(dice: Dice, length: number): ActionName[][] {
  return Array.from({ length: Math.ceil(length / STEPS_IN_A_DECK) }, () => deal(dice))
    .flat()
    .slice(0, length);
}
