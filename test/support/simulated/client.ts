/** The product's own API client, with the simulated server in place of the network. */
import { PassThrough } from 'node:stream';
import { ApiClient, type ApiRequest } from '../../../src/kube/client.js';
import { ApiError } from '../../../src/kube/errors.js';
import { Traffic } from '../proxy.js';
import type { SimulatedPlane } from './plane.js';

export class SimulatedClient extends ApiClient {
  /** Nothing more reaches the server, as after SIGKILL. */
  isCut = false;
  /** The resources whose lists and watches fail. */
  readonly broken = new Set<string>();
  /** What ends each, with its path. */
  private readonly watches = new Map<() => void, string>();

  constructor(
    private readonly plane: Pick<SimulatedPlane, 'server' | 'clock'>,
    private readonly traffic = new Traffic(),
    onAnswer?: (request: ApiRequest, status: number) => void,
  ) {
    super({ server: 'simulated', namespace: 'default', credentials: async () => ({}) }, onAnswer);
  }

  /** As the server does every minute. Only then does a withdrawn right show. */
  endWatches(plural = ''): void {
    for (const [end, path] of this.watches) if (path.endsWith(plural)) end();
  }

  protected override async send(request: ApiRequest) {
    const { method = 'GET', path, query = {}, signal } = request;
    signal?.throwIfAborted();
    if (this.isCut) throw new Error('the connection is cut');
    const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value)).toString();
    const body = JSON.stringify(request.body) ?? '';
    const exchange = { method, url: search ? `${path}?${search}` : path, body };
    const response = Object.assign(new PassThrough(), { statusCode: 200, headers: {} });
    try {
      const refusal = await this.traffic.intercept(exchange);
      if (method === 'GET' && this.broken.has(path.split('/').at(-1)))
        throw new ApiError(500, 'broken by the test');
      if (refusal) throw new ApiError(refusal, 'refused by the test', 1000);
      if (query.watch) return this.watch(request, response);
      const reply = await this.plane.server.handle({ ...request, body: body ? JSON.parse(body) : undefined });
      exchange.reply = JSON.stringify(reply);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const { status, message, causes, retryAfterMs } = error;
      Object.assign(response, { statusCode: status, headers: { 'retry-after': retryAfterMs / 1000 } });
      exchange.reply = JSON.stringify({ status: 'Failure', message, details: { causes } });
    }
    return response.end(exchange.reply);
  }

  private watch(request: ApiRequest, response: PassThrough) {
    const { plane, traffic } = this;
    const later = (action) =>
      traffic.watchDelayMs ? plane.clock.after(traffic.watchDelayMs, action) : action();
    const stop = plane.server.watch(request, (event) =>
      later(() => response.write(`${JSON.stringify(event)}\n`)),
    );
    const end = () => {
      if (!this.watches.delete(end)) return;
      stop();
      later(() => response.end());
    };
    this.watches.set(end, request.path);
    // It lasts as long as its caller, so that a quiet hour costs the test nothing.
    request.signal.addEventListener('abort', end);
    return response;
  }
}
