/**
 * Keeps a store equal to one collection: list, then watch, and list again when the watch cannot resume.
 * The client library's informer is not used, because it stops for good after a connection reset and keeps whole objects.
 * Not guaranteed: that every intermediate state is seen, or any order between two reflectors.
 */
import { randomInt } from 'node:crypto';
import { z } from 'zod';
import { backoffMs } from './backoff.js';
import { ApiError, hasStatus, messageOf } from './errors.js';
import { latestVersion, list, type Source } from './list.js';
import { describeObject } from './object-name.js';
import { pathOf } from './resource.js';
import type { Runtime } from './runtime.js';
import { parseVersion } from './version.js';

export interface ReflectorStore {
  /** Throws, and changes nothing, if the object cannot be read. */
  put(object: unknown): void;
  /** Reads only the object's name and UID, and throws without them. */
  remove(object: unknown): void;
  /** Starts a list. The function that it returns drops every object that has not been put since. */
  beginList(): () => void;
}

// A resource that does not change gets no bookmarks, so its only sign of life is that the server ends the watch on
// time. It is asked to do so at a random moment between these two, so that replicas do not reconnect in step.
const SHORTEST_WATCH_SECONDS = 45;
const LONGEST_WATCH_SECONDS = 60;
// A connection that is silent for this much longer than any watch lasts is dead.
const IDLE_MS = 75_000;
// In a longer outage etcd may have been restored, and have passed our version again with other changes, so that
// nothing looks wrong. A server that was restarted refuses most older versions anyway, so few lists are added.
const LONGEST_OUTAGE_MS = 3000;
// Each event of an unreadable object, or of thousands like it, would otherwise be a line of the log.
const SKIP_WARNING_MS = 60_000;
// A watch that ends sooner than this counts as a failure, or a server that hangs up at once would be hammered.
const SHORT_WATCH_MS = 1000;
// Rights go missing for a moment when RBAC is applied again or an API server starts. An optional resource's objects
// are kept for this long, which is less than a dead watch can go unnoticed. Other errors get as long to pass.
const PATIENCE_MS = 60_000;
// A resource that we cannot do without gets less after a denial or a 500, because harm is done until it is given up.
const DENIED_MS = 5000;
// Several times etcd's limit for an object.
const LONGEST_LINE = 16 * 1024 * 1024;

const eventSchema = z.compile(
  z.discriminatedUnion('type', [
    z.object({
      type: z.literal('ERROR'),
      object: z.object({ code: z.number(), message: z.string().catch('') }),
    }),
    z.object({
      type: z.enum(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK']),
      object: z.object({ metadata: z.object({ resourceVersion: z.string().min(1) }) }),
    }),
  ]),
);

/** The events that follow would not make the store right, so only a new list can. */
class OutOfStep extends Error {}

const isDenial = (error: unknown): error is ApiError => hasStatus(error, 403, 404);

export class Reflector {
  /** A first list has been stored. */
  synced = false;
  /** The store is not known to be behind: no list is under way and the last watch did not fail. */
  current = false;
  /** For an optional resource: the refusal for which it counts as empty. It is asked for again and again. */
  absence: ApiError | undefined;
  /** The server has refused it for more than a moment, and has not given it since. */
  isLost = false;
  /** The refusals in a row that are all denials, or all not. */
  private refusals: { areDenials: boolean; since: number } | undefined;
  private failures = 0;
  private lastHeard: number;
  private version: string | undefined;
  /** Since when the server has not been reached. */
  private outageStart: number | undefined;
  private skipped = 0;
  private nextSkipWarning = 0;

  constructor(
    readonly source: Source,
    private readonly store: ReflectorStore,
    private readonly runtime: Runtime,
    /** Called when `synced`, `current`, `absence` or `isLost` has changed. */
    private readonly onState: () => void,
    private readonly idleMs = IDLE_MS,
  ) {
    this.lastHeard = runtime.clock.monotonic();
  }

  /** How long ago a list or a watch last heard from the server. */
  get silentMs(): number {
    return this.runtime.clock.monotonic() - this.lastHeard;
  }

  /** Runs until the signal aborts. Never rejects. */
  async run(): Promise<void> {
    const { clock, signal } = this.runtime;
    while (!signal.aborted) {
      let failure: unknown;
      let watchStarted = Infinity;
      try {
        const latest = this.version ? await this.checkResumable() : (this.version = await this.list());
        this.outageStart = undefined;
        watchStarted = clock.monotonic();
        await this.watch();
        if (clock.monotonic() - watchStarted >= SHORTEST_WATCH_SECONDS * 1000) this.noteWholeWatch(latest);
      } catch (error) {
        if (signal.aborted) return;
        const hasLasted = this.hasLasted(error);
        if (hasLasted) this.setLost(true);
        if (this.source.resource.optional && isDenial(error)) this.noteDenial(error, hasLasted);
        else this.noteFailure(error);
        // A right that we have had may be back in a moment, so it is not left for minutes as others are.
        if (!this.synced || this.absence || !isDenial(error)) failure = error;
      }
      if (clock.monotonic() - watchStarted < SHORT_WATCH_MS)
        await clock.sleep(backoffMs(++this.failures, failure), signal);
      else this.failures = 0;
    }
  }

  /** Without bookmarks, a quiet watch's version would soon be compacted away, and a list needed every few minutes. */
  private noteWholeWatch(versionAtStart: string): void {
    if (this.source.resource.uncached && parseVersion(versionAtStart) > parseVersion(this.version))
      this.version = versionAtStart;
  }

  private get outageIsLong(): boolean {
    return this.runtime.clock.monotonic() - (this.outageStart ?? Infinity) > LONGEST_OUTAGE_MS;
  }

  /** Notes a failure, and tells whether the server has answered in this way for more than a moment. */
  private hasLasted(error: unknown): boolean {
    const [now, areDenials] = [this.runtime.clock.monotonic(), isDenial(error)];
    if (this.refusals?.areDenials !== areDenials) this.refusals = { areDenials, since: now };
    if (!(error instanceof ApiError)) this.refusals = undefined;
    const isGrave = (areDenials || hasStatus(error, 500)) && !this.source.resource.optional;
    const patienceMs = isGrave ? DENIED_MS : PATIENCE_MS;
    return now - (this.refusals?.since ?? now) >= patienceMs;
  }

  private noteAnswer(): void {
    this.lastHeard = this.runtime.clock.monotonic();
    this.refusals = undefined;
    this.setLost(false);
  }

  /** Nothing waits for an optional resource. Its objects stand as they were until the denial has lasted. */
  private noteDenial(error: ApiError, hasLasted: boolean): void {
    if (this.synced && !this.absence) {
      if (!hasLasted) return this.setCurrent(true);
      this.failures = 0;
    }
    this.store.beginList()();
    this.absence = error;
    this.synced = this.current = true;
    this.onState();
  }

  private noteFailure(error: unknown): void {
    // 504 is "too large resource version": the server is behind us.
    const expired = hasStatus(error, 410, 504);
    // A server that refuses us is running. If it is overloaded, a list would make that worse.
    const reached = error instanceof ApiError && error.status < 500;
    const overdueSince = this.lastHeard + LONGEST_WATCH_SECONDS * 1000;
    if (!reached) this.outageStart ??= Math.min(this.runtime.clock.monotonic(), overdueSince);
    if (expired || error instanceof OutOfStep || this.outageIsLong) this.version = undefined;
    if (reached) this.outageStart = undefined;
    this.setCurrent(false);
    this.runtime.log[expired || hasStatus(error, 429) ? 'info' : 'warn'](
      { resource: this.source.resource.plural, error: messageOf(error) },
      this.version ? 'watch interrupted; resuming' : 'out of step with the API server; listing again',
    );
  }

  /** After a restore of etcd, a watch from a version that the server has not reached gets 200 and silence. Returns its version. */
  private async checkResumable(): Promise<string> {
    const latest = await latestVersion(this.source, this.runtime.signal);
    if (parseVersion(latest) < parseVersion(this.version))
      throw new OutOfStep(`the server has gone back from version ${this.version} to ${latest}`);
    if (this.outageIsLong) throw new OutOfStep('the server has been out of reach');
    return latest;
  }

  private async list(): Promise<string> {
    const { signal } = this.runtime;
    const dropUnlisted = this.store.beginList();
    const put = (item: unknown): void => {
      this.noteAnswer();
      this.tryPut(item);
    };
    const version = await list(this.source, put, signal);
    dropUnlisted();
    this.absence = undefined;
    this.synced = this.current = true;
    this.onState();
    return version;
  }

  private async watch(): Promise<void> {
    const { clock, signal } = this.runtime;
    const { client, resource, namespace } = this.source;
    const seconds = randomInt(SHORTEST_WATCH_SECONDS, LONGEST_WATCH_SECONDS + 1);
    const query = {
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.version,
      fieldSelector: resource.fieldSelector,
      timeoutSeconds: String(seconds),
    };
    const path = pathOf(resource, namespace);
    const response = await client.open({ path, query, signal, idleMs: this.idleMs });
    this.noteAnswer();
    // It is listed only now, or with the right to list alone its objects would come and go.
    if (this.absence) {
      response.destroy();
      throw new OutOfStep('it can be read again');
    }
    this.setCurrent(true);
    let partial = '';
    for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
      this.lastHeard = clock.monotonic();
      const lines = chunk.split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? '';
      for (const line of lines) if (line.trim()) this.apply(line);
      if (partial.length > LONGEST_LINE) throw new OutOfStep('an event does not end');
    }
    if (partial.trim()) this.apply(partial);
  }

  private apply(line: string): void {
    try {
      const raw = JSON.parse(line) as { object: unknown };
      const event = eventSchema.safeParse(raw).data;
      if (!event) throw new Error('unknown type or no object');
      if (event.type === 'ERROR') throw new ApiError(event.object.code, event.object.message);
      // An object that can no longer be read is dropped, as a list would drop it.
      if (event.type === 'DELETED' || (event.type !== 'BOOKMARK' && !this.tryPut(raw.object)))
        this.store.remove(raw.object);
      const { resourceVersion } = event.object.metadata;
      if (parseVersion(resourceVersion) >= parseVersion(this.version)) this.version = resourceVersion;
    } catch (error) {
      throw error instanceof ApiError ? error : new OutOfStep(`malformed event: ${messageOf(error)}`);
    }
  }

  private tryPut(object: unknown): boolean {
    try {
      this.store.put(object);
      return true;
    } catch (error) {
      this.noteSkipped(object, error);
      return false;
    }
  }

  private noteSkipped(object: unknown, error: unknown): void {
    const { clock, log } = this.runtime;
    const total = ++this.skipped;
    if (clock.monotonic() < this.nextSkipWarning) return;
    this.nextSkipWarning = clock.monotonic() + SKIP_WARNING_MS;
    log.warn(
      {
        resource: this.source.resource.plural,
        object: describeObject(object),
        error: messageOf(error),
        total,
      },
      'object skipped',
    );
  }

  private setLost(isLost: boolean): void {
    if (this.isLost === isLost) return;
    this.isLost = isLost;
    this.onState();
  }

  private setCurrent(current: boolean): void {
    // What is absent cannot be behind.
    if (this.current === current || this.absence) return;
    this.current = current;
    this.onState();
  }
}
