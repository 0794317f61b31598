/** HTTP to the API server: kept-alive connections, timeouts and typed refusals. Retrying is the caller's job. */
import http, { type IncomingMessage } from 'node:http';
import https from 'node:https';
import type { Socket } from 'node:net';
import { z } from 'zod';
import { ApiError } from './errors.js';
import type { Connection } from './kubeconfig.js';
import { clip } from './text.js';

export interface ApiRequest {
  method?: 'GET' | 'POST' | 'PUT' | 'PATCH' | 'DELETE';
  path: string;
  query?: Record<string, string | undefined>;
  /** For PATCH, a JSON merge patch. */
  body?: unknown;
  /** The patch is a strategic one, which can change one item of a list of a built-in kind. */
  strategic?: true;
  signal?: AbortSignal;
  /** How long the connection may be silent. */
  idleMs?: number;
}

const IDLE_MS = 30_000;
// A request fails if it is sent just as the other side closes an unused connection, so we close ours first.
// The API server waits 90 s, and a load balancer in front of it may wait much less.
const UNUSED_MS = 5000;
// A server may ask for any delay, but a wrong header must not stop us for good.
const LONGEST_RETRY_AFTER_MS = 60_000;

const causeSchema = z.object({ reason: z.string(), message: z.string(), field: z.string() }).partial();
const statusSchema = z.object({
  message: z.string(),
  details: z.object({ causes: z.array(causeSchema).optional() }).nullish(),
});

export async function readBody(response: IncomingMessage): Promise<Buffer> {
  return Buffer.concat((await response.toArray()) as Buffer[]);
}

async function refusalOf(response: IncomingMessage): Promise<ApiError> {
  const text = (await readBody(response)).toString();
  let status: z.infer<typeof statusSchema> | undefined;
  try {
    status = statusSchema.parse(JSON.parse(text));
  } catch {
    // A proxy in front of the server answers in its own format.
  }
  const retryAfterMs = Math.min(Number(response.headers['retry-after']) * 1000 || 0, LONGEST_RETRY_AFTER_MS);
  const message = status?.message ?? `HTTP ${response.statusCode} ${clip(text.trim(), 200)}`;
  return new ApiError(response.statusCode ?? 0, message, retryAfterMs, status?.details?.causes);
}

export class ApiClient {
  private agent: http.Agent | undefined;
  private agentIdentity = '';

  /** `onAnswer` hears of each request's status code, or 0 if none came. */
  constructor(
    readonly connection: Connection,
    private readonly onAnswer?: (request: ApiRequest, status: number) => void,
  ) {}

  /** Sends a request and returns the unread response. Throws an ApiError unless the status is 2xx. */
  async open(request: ApiRequest): Promise<IncomingMessage> {
    const response = await this.send(request).catch((error: unknown) => {
      this.onAnswer?.(request, 0);
      throw error;
    });
    const status = response.statusCode ?? 0;
    this.onAnswer?.(request, status);
    if (status >= 300) throw await refusalOf(response);
    return response;
  }

  async json(request: ApiRequest): Promise<unknown> {
    return JSON.parse((await readBody(await this.open(request))).toString());
  }

  protected async send(request: ApiRequest): Promise<IncomingMessage> {
    const { method = 'GET', path, query = {}, body, signal, idleMs = IDLE_MS } = request;
    const url = new URL(this.connection.server + path);
    for (const [name, value] of Object.entries(query)) if (value) url.searchParams.set(name, value);
    const { onUnauthorized, ...credentials } = await this.connection.credentials();
    signal?.throwIfAborted();
    const patchType = request.strategic ? 'strategic-merge-patch+json' : 'merge-patch+json';
    // With a string, Node.js would encode the headers as UTF-8 a second time.
    const payload = Buffer.from(body === undefined ? '' : JSON.stringify(body));
    const headers = {
      ...credentials.headers,
      accept: 'application/json',
      'content-length': payload.length,
      'user-agent': 'kube-apportion',
      'content-type': method === 'PATCH' ? `application/${patchType}` : 'application/json',
    };
    const options = { ...credentials, agent: this.agentFor(credentials), method, headers, signal };
    return new Promise((resolve, reject) => {
      let response: IncomingMessage | undefined;
      const outgoing = (url.protocol === 'https:' ? https : http).request(url, {
        ...options,
        timeout: idleMs,
      });
      outgoing.on('response', (incoming) => {
        if (incoming.statusCode === 401) onUnauthorized?.();
        resolve((response = incoming));
      });
      outgoing.on('timeout', () => (response ?? outgoing).destroy(new Error(`no data for ${idleMs} ms`)));
      outgoing.on('error', reject);
      outgoing.end(payload);
    });
  }

  /** The library makes a new agent, proxy included, for each call. Keep one until the certificates change. */
  private agentFor({ agent, ca, cert }: https.RequestOptions): http.Agent | undefined {
    const identity = [ca, cert].join();
    if (agent instanceof http.Agent && identity !== this.agentIdentity) {
      this.agent = Object.assign(agent, { keepAlive: true });
      // The agent's own `timeout` would also limit the wait for a proxy's tunnel.
      // eslint-disable-next-line no-restricted-syntax -- a connection's timeout is in real time
      agent.on('free', (socket: Socket) => socket.setTimeout(UNUSED_MS));
      this.agentIdentity = identity;
    }
    return this.agent;
  }
}
