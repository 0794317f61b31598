/** A loopback proxy that records requests, and shows faults that the server behind it cannot be made to show. */
import { readFileSync } from 'node:fs';
import http from 'node:http';
import https from 'node:https';
import { buffer } from 'node:stream/consumers';
import { listenOnLoopback } from './processes.js';

export interface Exchange {
  method: string;
  url: string;
  body: string;
  /** Absent for a watch. */
  reply?: string;
}

/** The requests to a server, and what the test does to them. */
export class Traffic {
  readonly exchanges: Exchange[] = [];
  /** How late watch events arrive. */
  watchDelayMs = 0;
  /** Returns a promise for which to hold a request back. */
  hold: (exchange: Exchange) => Promise<unknown> | undefined = () => undefined;
  /** Returns a status code with which to refuse a request. */
  refuse: (exchange: Exchange) => number | undefined = () => undefined;

  writes(pattern = /./): Exchange[] {
    return this.exchanges.filter(
      ({ method, url, body }) => method !== 'GET' && pattern.test(`${url} ${body}`),
    );
  }

  /** Resolves when the request may go on, with the status code if it is to be refused. */
  async intercept(exchange: Exchange): Promise<number | undefined> {
    this.exchanges.push(exchange);
    await this.hold(exchange);
    return this.refuse(exchange);
  }
}

export class Proxy extends Traffic {
  url = '';

  private constructor(private readonly server: http.Server) {
    super();
  }

  /**
   * With `caFile`, the API server's self-signed certificate, the proxy serves HTTPS under that certificate, because
   * clients send no token over plain HTTP. The API server keeps the key beside it.
   */
  static async start(target: string, caFile?: string): Promise<Proxy> {
    const ca = caFile && readFileSync(caFile);
    const options = { keepAliveTimeout: 0 };
    const proxy = new Proxy(
      caFile
        ? https.createServer({ ...options, cert: ca, key: readFileSync(caFile.replace(/\.crt$/, '.key')) })
        : http.createServer(options),
    );
    proxy.server.on('request', (request, response) => {
      proxy.forward(request, response, target, ca).catch(() => response.destroy());
    });
    proxy.url = `${ca ? 'https' : 'http'}://127.0.0.1:${await listenOnLoopback(proxy.server)}`;
    return proxy;
  }

  cutConnections(): void {
    this.server.closeAllConnections();
  }

  stop(): void {
    this.server.close().closeAllConnections();
  }

  private async forward(
    request: http.IncomingMessage,
    response: http.ServerResponse,
    target: string,
    ca?: Buffer | string,
  ): Promise<void> {
    const { method = '', url = '', headers } = request;
    // Forwarded as bytes, because the scheduler speaks protobuf.
    const body = await buffer(request);
    const exchange: Exchange = { method, url, body: body.toString() };
    const refusal = await this.intercept(exchange);
    if (refusal) return void response.writeHead(refusal, { 'retry-after': '1' }).end('refused by the test');
    const isWatch = url.includes('watch=true');
    const upstream = (ca ? https : http).request(target + url, { method, headers, ca }, (reply) => {
      response.writeHead(reply.statusCode ?? 502, reply.headers).flushHeaders();
      const later = (action: () => void): unknown =>
        isWatch && this.watchDelayMs ? setTimeout(action, this.watchDelayMs) : action();
      reply.on('data', (chunk: Buffer) => {
        if (!isWatch) exchange.reply = (exchange.reply ?? '') + chunk.toString();
        later(() => response.write(chunk));
      });
      reply.on('end', () => later(() => response.end())).on('error', () => response.destroy());
    });
    response.on('close', () => response.writableFinished || upstream.destroy());
    upstream.on('error', () => response.destroy()).end(body);
  }
}
