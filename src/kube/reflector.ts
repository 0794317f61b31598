/**
 * Keeps a store equal to one collection: list, then watch, and list again when the watch cannot resume.
 * Not guaranteed: that every intermediate state is seen, or any order between two reflectors.
 */
import { z } from 'zod';
import { backoffMs } from './backoff.js';
import { ApiError, hasStatus, messageOf } from './errors.js';
import { list, type Source } from './list.js';
import { pathOf } from './resource.js';
import type { Runtime } from './runtime.js';
import { parseVersion } from './version.js';

export interface ReflectorStore {
  /** Both throw, and change nothing, if the object is malformed. */
  put(object: unknown): void;
  remove(object: unknown): void;
  /** Starts a list. The function that it returns drops every object that has not been put since. */
  beginList(): () => void;
}

// The server sends a bookmark about once a minute, so a longer silence means a dead connection.
const IDLE_MS = 75_000;
// The server ends a watch after between one and two times this, so that replicas do not reconnect in step.
const WATCH_SECONDS = 300;
// A watch that ends sooner than this counts as a failure, or a server that hangs up at once would be hammered.
const SHORT_WATCH_MS = 1000;
// Several times etcd's limit for an object.
const LONGEST_LINE = 16 * 1024 * 1024;

const eventSchema = z.discriminatedUnion('type', [
  z.object({
    type: z.literal('ERROR'),
    object: z.object({ code: z.number(), message: z.string().catch('') }),
  }),
  z.object({
    type: z.enum(['ADDED', 'MODIFIED', 'DELETED', 'BOOKMARK']),
    object: z.object({ metadata: z.object({ resourceVersion: z.string().min(1) }) }),
  }),
]);

/** An event was lost, so only a new list can make the store right. */
class MalformedEvent extends Error {}

export class Reflector {
  /** A first list has been stored. */
  synced = false;
  /** The store is not known to be behind: no list is under way and the last watch did not fail. */
  current = false;
  private lastHeard: number;
  private version: string | undefined;

  constructor(
    readonly source: Source,
    private readonly store: ReflectorStore,
    private readonly runtime: Runtime,
    /** Called when `synced` or `current` has changed. */
    private readonly onState: () => void,
    private readonly idleMs = IDLE_MS,
  ) {
    this.lastHeard = runtime.clock.now();
  }

  /** How long ago the server was last heard from. */
  get silentMs(): number {
    return this.runtime.clock.now() - this.lastHeard;
  }

  /** Runs until the signal aborts. Never rejects. */
  async run(): Promise<void> {
    const { clock, signal } = this.runtime;
    let failures = 0;
    while (!signal.aborted) {
      let failure: unknown;
      let watchStarted = Infinity;
      try {
        this.version ??= await this.list();
        watchStarted = clock.now();
        await this.watch();
      } catch (error) {
        if (signal.aborted) return;
        failure = error;
        this.noteFailure(error);
      }
      if (clock.now() - watchStarted < SHORT_WATCH_MS)
        await clock.sleep(backoffMs(++failures, failure), signal);
      else failures = 0;
    }
  }

  private noteFailure(error: unknown): void {
    // 504 is "too large resource version": the server has gone back in time, as after a restore.
    const expired = hasStatus(error, 410, 504);
    if (expired || error instanceof MalformedEvent) this.version = undefined;
    this.setCurrent(false);
    this.runtime.log[expired || hasStatus(error, 429) ? 'info' : 'warn'](
      { resource: this.source.resource.plural, error: messageOf(error) },
      this.version ? 'watch interrupted; resuming' : 'out of step with the API server; listing again',
    );
  }

  private async list(): Promise<string> {
    const { clock, log, signal } = this.runtime;
    const dropUnlisted = this.store.beginList();
    const put = (item: unknown): void => {
      this.lastHeard = clock.now();
      try {
        this.store.put(item);
      } catch (error) {
        log.warn({ resource: this.source.resource.plural, error: messageOf(error) }, 'object skipped');
      }
    };
    const version = await list(this.source, put, signal);
    dropUnlisted();
    this.synced = true;
    this.setCurrent(true);
    return version;
  }

  private async watch(): Promise<void> {
    const { clock, signal } = this.runtime;
    const { client, resource, namespace } = this.source;
    const query = {
      watch: 'true',
      allowWatchBookmarks: 'true',
      resourceVersion: this.version,
      fieldSelector: resource.fieldSelector,
      timeoutSeconds: String(Math.round(WATCH_SECONDS * (1 + Math.random()))),
    };
    const path = pathOf(resource, namespace);
    const response = await client.open({ path, query, signal, idleMs: this.idleMs });
    this.lastHeard = clock.now();
    this.setCurrent(true);
    let partial = '';
    for await (const chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
      this.lastHeard = clock.now();
      const lines = chunk.split('\n');
      lines[0] = partial + lines[0];
      partial = lines.pop() ?? '';
      for (const line of lines) if (line.trim()) this.apply(line);
      if (partial.length > LONGEST_LINE) throw new MalformedEvent('an event does not end');
    }
    if (partial.trim()) this.apply(partial);
  }

  private apply(line: string): void {
    try {
      const raw = JSON.parse(line) as { object: unknown };
      const event = eventSchema.safeParse(raw).data;
      if (!event) throw new Error('unknown type or no object');
      if (event.type === 'ERROR') throw new ApiError(event.object.code, event.object.message);
      if (event.type === 'DELETED') this.store.remove(raw.object);
      else if (event.type !== 'BOOKMARK') this.store.put(raw.object);
      const { resourceVersion } = event.object.metadata;
      if (parseVersion(resourceVersion) >= parseVersion(this.version)) this.version = resourceVersion;
    } catch (error) {
      throw error instanceof ApiError ? error : new MalformedEvent(`malformed event: ${messageOf(error)}`);
    }
  }

  private setCurrent(current: boolean): void {
    if (this.current === current) return;
    this.current = current;
    this.onState();
  }
}
