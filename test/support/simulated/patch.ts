/** JSON merge patches, and as much of a strategic merge patch as a pod needs. */
import { isObject } from '../../../src/api/validation.js';

/** The lists that a strategic patch merges, with the field that tells their items apart. */
const MERGE_KEYS = {
  ownerReferences: 'uid',
  schedulingGates: 'name',
  containers: 'name',
  initContainers: 'name',
};

function mergeList(items = [], changes, key) {
  const merged = new Map(items.map((item) => [item[key], item]));
  for (const change of changes) {
    if (change.$patch === 'delete') merged.delete(change[key]);
    else merged.set(change[key], applyPatch(merged.get(change[key]), change, true));
  }
  return merged.size > 0 ? [...merged.values()] : undefined;
}

export function applyPatch(object, patch, strategic = false) {
  if (!isObject(patch)) return patch;
  const patched = isObject(object) ? { ...object } : {};
  for (const [field, change] of Object.entries(patch)) {
    const key = strategic && change && MERGE_KEYS[field];
    patched[field] = key
      ? mergeList(patched[field], change, key)
      : applyPatch(patched[field], change, strategic);
    if (patched[field] === null || patched[field] === undefined) delete patched[field];
  }
  return patched;
}
