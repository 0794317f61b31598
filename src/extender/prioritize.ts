import { interner } from '../objects/intern.js';
import { scoreGroups } from '../placement/scores.js';
import type { Decision, Ruling } from '../scheduling/decision.js';

const openings = interner<string>();
const openingOf = (name: string): string => JSON.stringify({ Host: name, Score: 0 }).slice(0, -'0}'.length);

function scoresOf({ assessment, eligible, offer }: Ruling): number[] {
  return scoreGroups(assessment.compiled, eligible, assessment.podsByGroup, (slot) => offer.has(slot));
}

/**
 * The JSON list of `{Host, Score}`. It is joined from remembered pieces, because making and serialising
 * 5,000 objects takes longer than all the rest of the request.
 */
export function prioritizeReply(nodeNames: readonly string[], decision: Decision): Buffer {
  const ruling = 'offer' in decision ? decision : undefined;
  const closings = ruling ? scoresOf(ruling).map((score) => `${score}},`) : [];
  let items = '';
  nodeNames.forEach((name, position) => {
    items += openings(name, openingOf) + ((ruling && closings[ruling.offer.placeAt(position)]) ?? '0},');
  });
  // The closing bracket takes the place of the last comma.
  const json = Buffer.from(`[${items || ','}`);
  json.write(']', json.length - 1);
  return json;
}
