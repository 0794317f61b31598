/**
 * Leader election on a Lease. Expiry is measured on our own clock from when the lease was last seen to change,
 * so clocks need not agree. Not guaranteed: that a write already on the wire is stopped when a term ends.
 */
import { z } from 'zod';
import type { ApiClient } from './client.js';
import type { Clock } from './clock.js';
import { hasStatus, messageOf } from './errors.js';
import { pathOf, type Resource } from './resource.js';
import type { Runtime } from './runtime.js';
import { timestamp } from './text.js';

const LEASES: Resource = {
  apiVersion: 'coordination.k8s.io/v1',
  kind: 'Lease',
  plural: 'leases',
  namespaced: true,
};

export interface LeaseOptions extends Runtime {
  client: ApiClient;
  namespace: string;
  name: string;
  identity: string;
  /** How long others wait for a silent leader. It gives up after two thirds of this without a renewal. */
  durationSeconds: number;
}

const leaseSchema = z.object({
  metadata: z.looseObject({ resourceVersion: z.string() }),
  spec: z
    .object({
      holderIdentity: z.string(),
      leaseDurationSeconds: z.number(),
      acquireTime: z.string(),
      leaseTransitions: z.number(),
    })
    .partial()
    .default({}),
});
type Lease = z.infer<typeof leaseSchema>;

// As in client-go: a try every 2 s for a lease of 15 s.
const TRIES_PER_DURATION = 7.5;
const RELEASE_MS = 2000;

/** The API server wants exactly six fractional digits. */
const microTime = (clock: Clock): string => timestamp(clock.now()).replace('Z', '000Z');

export class Election {
  private seen: { version: string; at: number } | undefined;
  private lastRenewal = -Infinity;

  constructor(private readonly options: LeaseOptions) {}

  /** Some replica holds the lease, or did until a moment ago, so that this one is about to take it. */
  get hasLeader(): boolean {
    const { clock, durationSeconds } = this.options;
    return clock.monotonic() - this.lastRenewal < durationSeconds * 1000 * (1 + 2 / TRIES_PER_DURATION);
  }

  /** Calls `lead` for each term, with a signal that aborts when it ends. Releases the lease on the way out. */
  async run(lead: (term: AbortSignal) => void): Promise<void> {
    const { clock, log, signal, identity, durationSeconds } = this.options;
    const durationMs = durationSeconds * 1000;
    let term: AbortController | undefined;
    let cancelDeadline: (() => void) | undefined;
    const endTerm = (): void => {
      cancelDeadline?.();
      if (term) log.info({ identity }, 'no longer the leader');
      term?.abort();
      term = undefined;
    };
    signal.addEventListener('abort', endTerm);
    while (!signal.aborted) {
      const started = clock.monotonic();
      try {
        if (!(await this.claim())) endTerm();
        else if (!signal.aborted) {
          cancelDeadline?.();
          cancelDeadline = clock.after(started + (durationMs * 2) / 3 - clock.monotonic(), endTerm);
          if (!term) {
            log.info({ identity }, 'became the leader');
            lead((term = new AbortController()).signal);
          }
        }
      } catch (error) {
        if (!signal.aborted && !hasStatus(error, 409))
          log.warn({ error: messageOf(error) }, 'cannot reach the lease');
      }
      await clock.sleep(durationMs / TRIES_PER_DURATION, signal);
    }
    await this.release().catch((error: unknown) =>
      log.warn({ error: messageOf(error) }, 'lease not released'),
    );
  }

  /** Takes or renews the lease, unless somebody else holds it. */
  private async claim(): Promise<boolean> {
    const { clock, signal, identity, durationSeconds } = this.options;
    const lease = await this.read(signal);
    const {
      holderIdentity,
      leaseDurationSeconds: seconds = durationSeconds,
      leaseTransitions = -1,
    } = lease?.spec ?? {};
    const ours = holderIdentity === identity;
    const age = clock.monotonic() - (this.seen?.at ?? 0);
    if (holderIdentity && !ours && age < seconds * 1000) {
      this.lastRenewal = clock.monotonic() - age;
      return false;
    }
    const spec = {
      holderIdentity: identity,
      leaseDurationSeconds: durationSeconds,
      acquireTime: ours ? lease?.spec.acquireTime : microTime(clock),
      leaseTransitions: ours ? leaseTransitions : leaseTransitions + 1,
    };
    await this.write(lease, spec, signal);
    this.lastRenewal = clock.monotonic();
    return true;
  }

  private async release(): Promise<void> {
    const signal = AbortSignal.timeout(RELEASE_MS);
    const lease = await this.read(signal);
    if (lease?.spec.holderIdentity !== this.options.identity) return;
    await this.write(lease, { ...lease.spec, holderIdentity: '' }, signal);
  }

  private async read(signal: AbortSignal): Promise<Lease | undefined> {
    const { client, clock, namespace, name } = this.options;
    try {
      const path = pathOf(LEASES, namespace, name);
      const lease = leaseSchema.parse(await client.json({ path, signal, idleMs: this.idleMs }));
      const version = lease.metadata.resourceVersion;
      if (version !== this.seen?.version) this.seen = { version, at: clock.monotonic() };
      return lease;
    } catch (error) {
      if (hasStatus(error, 404)) return undefined;
      throw error;
    }
  }

  /** The resource version in the metadata makes this fail if somebody else wrote first. */
  private async write(lease: Lease | undefined, spec: Lease['spec'], signal: AbortSignal): Promise<void> {
    const { client, clock, namespace, name } = this.options;
    const { apiVersion, kind } = LEASES;
    const metadata = lease?.metadata ?? { name };
    const body = { apiVersion, kind, metadata, spec: { ...spec, renewTime: microTime(clock) } };
    const path = pathOf(LEASES, namespace, lease && name);
    await client.json({ method: lease ? 'PUT' : 'POST', path, body, signal, idleMs: this.idleMs });
  }

  /** Leaves time for a second try before the term ends. */
  private get idleMs(): number {
    return (this.options.durationSeconds * 1000) / 3;
  }
}
