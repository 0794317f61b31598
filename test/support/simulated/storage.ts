/** The objects of the simulated cluster, by their resources' plural names, and the history of their changes. */
import { isDeepStrictEqual } from 'node:util';
import type { Clock } from '../../../src/kube/clock.js';
import { merge } from '../objects.js';
import { isFinished, timeOf } from './objects.js';
import { applyPatch } from './patch.js';

const keyOf = ({ namespace = '', name }) => `${namespace}/${name}`;

export class Storage {
  /** The change that made each version, from version 1 on. */
  readonly history = [];
  readonly listeners = new Set<(change) => void>();
  private readonly collections = new Map();
  private uids = 0;

  constructor(private readonly clock: Clock) {}

  all(plural: string, namespace?: string) {
    const objects = [...this.collection(plural).values()];
    return namespace ? objects.filter(({ metadata }) => metadata.namespace === namespace) : objects;
  }

  get(plural: string, metadata) {
    return this.collection(plural).get(keyOf(metadata));
  }

  add(plural: string, object) {
    const creationTimestamp = timeOf(this.clock.now());
    const metadata = { uid: `uid-${++this.uids}`, generation: 1, creationTimestamp };
    return this.record(plural, undefined, merge(object, { metadata }));
  }

  /** As on a real server, a write that changes nothing makes no new version. */
  replace(plural: string, object) {
    const before = this.get(plural, object.metadata);
    if (isDeepStrictEqual(before, object)) return before;
    const generation = before.metadata.generation + Number(!isDeepStrictEqual(before.spec, object.spec));
    return this.record(plural, before, merge(object, { metadata: { generation } }));
  }

  /** Patches the latest version of an object, if it is still there. */
  patch(plural: string, { metadata }, changes) {
    const present = this.get(plural, metadata);
    return present?.metadata.uid === metadata.uid && this.replace(plural, applyPatch(present, changes));
  }

  /** A running pod is only marked, and goes when its kubelet deletes it without a grace period. */
  delete(plural: string, object, gracePeriodSeconds?: number) {
    const { metadata, spec } = object;
    const marked = {
      metadata: { deletionTimestamp: metadata.deletionTimestamp ?? timeOf(this.clock.now()) },
    };
    const isRunning = spec?.nodeName && !isFinished(object);
    if (isRunning && gracePeriodSeconds !== 0) return this.patch(plural, object, marked);
    return this.record(plural, merge(object, marked), undefined);
  }

  private record(plural, before, object) {
    const version = { metadata: { resourceVersion: String(this.history.length + 1) } };
    const latest = merge(object ?? before, version);
    if (object) this.collection(plural).set(keyOf(latest.metadata), latest);
    else this.collection(plural).delete(keyOf(latest.metadata));
    const change = { plural, before, after: object && latest, latest };
    this.history.push(change);
    for (const listener of this.listeners) listener(change);
    return latest;
  }

  private collection(plural) {
    if (!this.collections.has(plural)) this.collections.set(plural, new Map());
    return this.collections.get(plural);
  }
}
