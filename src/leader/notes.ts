/** What keeps the leader from changing an object as it should. Each note is a cause in the status of the policies concerned. */
import { isDeepStrictEqual } from 'node:util';
import type { Cause } from '../api/policy-status.js';
import { type GroupRecord, nameIn, type PolicyRecord } from '../objects/custom-resources.js';
import type { PodRecord } from '../objects/pod.js';
import { keyOf, nameOf, RESOURCES } from '../objects/resources.js';
import { causeOf, NOTED, type Reason, word } from '../reasons/reason.js';
import { Listeners } from '../state/listeners.js';
import { MultiMap } from '../state/multimap.js';
import type { Context } from './context.js';

export type NoteCode = keyof typeof NOTED;

interface Note {
  code: NoteCode;
  because: Reason;
  /** The pod's workload, or the node group. */
  subject: string;
  policies: string[];
}

export class Notes {
  readonly changes = new Listeners<[policy: string]>();
  /** By the condition and the object's UID. An object has one note for each condition at most. */
  private readonly all = new Map<string, Note>();
  /** The keys of `all`. */
  private readonly byPolicy = new MultiMap<string>();

  constructor(private readonly context: Pick<Context, 'state' | 'recorder' | 'signal'>) {
    const { state, signal } = context;
    state.pods.changes.add(({ uid, unbound }, before, after) => {
      const wasUngated = before?.unbound?.toPin && !unbound?.toPin;
      if (after?.life !== 'active') this.clear(uid, 'ScaleDownOrdered');
      if (after?.life !== 'active' || !unbound || wasUngated) this.clear(uid, 'Scheduled');
    }, signal);
    state.groups.changes.add(({ uid }, _, after) => after ?? this.clear(uid, 'GroupsReady'), signal);
  }

  /** What keeps a pod from running is also an Event on it. */
  onPod(pod: PodRecord, code: NoteCode, because: Reason): void {
    const { state, recorder } = this.context;
    const message = word({ code, because });
    if (NOTED[code] === 'Scheduled')
      recorder.record({ resource: RESOURCES.pods, object: pod, type: 'Warning', reason: code, message });
    const workload = state.workloads.revision(pod.owner?.uid)?.workload;
    const policy = workload && state.resolver.policyFor(workload);
    if (policy && state.pods.get(pod.uid)?.life === 'active')
      this.set(pod.uid, { code, because, subject: nameIn(policy, workload), policies: [keyOf(policy)] });
  }

  onGroup({ uid, name }: GroupRecord, code: NoteCode, because: Reason): void {
    const naming = this.context.state.policies.values().filter(({ compiled }) => compiled?.firstOf([name]));
    const subject = nameOf({ kind: RESOURCES.groups.kind, name });
    this.set(uid, { code, because, subject, policies: naming.map(keyOf) });
  }

  clear(uid: string, condition: (typeof NOTED)[NoteCode]): void {
    this.replace(`${condition} ${uid}`, undefined);
  }

  /** One for each subject and code, with the reason of its first pod. */
  causesFor(policy: PolicyRecord): Cause[] {
    const found = new Map<string, Note & { pods: number }>();
    for (const note of [...this.byPolicy.get(keyOf(policy))].flatMap((id) => this.all.get(id) ?? [])) {
      const key = `${note.code} ${note.subject}`;
      const earlier = found.get(key) ?? { ...note, pods: 0 };
      found.set(key, { ...earlier, pods: earlier.pods + 1 });
    }
    return [...found.keys()]
      .sort()
      .flatMap((key) => found.get(key) ?? [])
      .map((note) => causeOf(NOTED[note.code], note.subject, note));
  }

  private set(uid: string, note: Note): void {
    this.replace(`${NOTED[note.code]} ${uid}`, note);
  }

  private replace(id: string, note: Note | undefined): void {
    const before = this.all.get(id);
    if (isDeepStrictEqual(before, note)) return;
    if (note) this.all.set(id, note);
    else this.all.delete(id);
    const concerned = new Set(note?.policies);
    for (const key of new Set([...(before?.policies ?? []), ...concerned])) {
      if (concerned.has(key)) this.byPolicy.add(key, id);
      else this.byPolicy.delete(key, id);
      this.changes.notify(key);
    }
  }
}
