/** The one writer of policies' status. A policy has one write under way, and all that is asked meanwhile goes into the next. */
import type { PolicyRecord } from '../objects/custom-resources.js';

type Patch = (policy: PolicyRecord, status: object) => Promise<PolicyRecord | undefined>;

interface Write {
  /** Undefined once it is sent. */
  status: object | undefined;
  done: ReturnType<Patch>;
}

export class StatusWriter {
  /** The latest, by the policy's UID. */
  private readonly writes = new Map<string, Write>();

  constructor(private readonly patch: Patch) {}

  /** A null removes a field. Resolves to undefined if the policy has gone. */
  write(policy: PolicyRecord, fields: object): ReturnType<Patch> {
    const last = this.writes.get(policy.uid);
    if (last?.status) {
      Object.assign(last.status, fields);
      return last.done;
    }
    const send = (): ReturnType<Patch> => {
      const { status = {} } = write;
      write.status = undefined;
      return this.patch(policy, status).finally(() => {
        if (this.writes.get(policy.uid) === write) this.writes.delete(policy.uid);
      });
    };
    const write: Write = { status: { ...fields }, done: Promise.resolve(last?.done).then(send, send) };
    this.writes.set(policy.uid, write);
    return write.done;
  }
}
