/** What the parts of the simulated control plane read from objects. It shares no code with the product. */
import { isReady } from '../kubelet.js';

export const controllerOf = ({ metadata }) => metadata.ownerReferences?.find(({ controller }) => controller);

export const isFinished = ({ status }) => /Failed|Succeeded/.test(status.phase);

export const isActive = (pod) => !pod.metadata.deletionTimestamp && !isFinished(pod);

export const selects = ({ matchLabels = {} }, { metadata: { labels = {} } }) =>
  Object.entries(matchLabels).every(([key, value]) => labels[key] === value);

export const referenceTo = ({ apiVersion, kind, metadata: { name, uid } }) => ({
  apiVersion,
  kind,
  name,
  uid,
  controller: true,
  blockOwnerDeletion: true,
});

/** Milliseconds since the epoch; Infinity while it is not ready. */
export const readySince = (pod) =>
  isReady(pod)
    ? Date.parse(pod.status.conditions.find(({ type }) => type === 'Ready').lastTransitionTime)
    : Infinity;

/** The API server keeps whole seconds. */
export const timeOf = (ms) => new Date(ms).toISOString().replace(/\.\d+/, '');

/** A count such as `maxSurge`, which may be a percentage. */
export const scaled = (value, total, round) =>
  typeof value === 'number' ? value : round((parseInt(value) * total) / 100);

export const sum = (items, amountOf) => items.reduce((total, item) => total + amountOf(item), 0);
