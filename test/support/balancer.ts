/** Stands in for a Service: it passes each connection to one of the replicas that are ready. */
import { once } from 'node:events';
import { connect, createServer, type Socket } from 'node:net';
import { listenOnLoopback } from './processes.js';

export class Balancer {
  port = 0;
  /** The ports of the ready replicas. The first gets every new connection. */
  endpoints: number[] = [];
  /** The replicas get new connections in turn instead. */
  rotates = false;
  private readonly sockets = new Set<Socket>();
  private readonly server = createServer((client) => {
    const [port] = this.endpoints;
    if (!port) return void client.destroy();
    if (this.rotates) this.endpoints = [...this.endpoints.slice(1), port];
    const replica = connect(port, '127.0.0.1');
    this.sockets.add(client.on('close', () => this.sockets.delete(client)));
    for (const [from, to] of [
      [client, replica],
      [replica, client],
    ])
      from
        .on('error', () => undefined)
        .on('close', () => to.destroy())
        .pipe(to);
  });

  static async start(port?: number, host?: string): Promise<Balancer> {
    const balancer = new Balancer();
    balancer.port = await listenOnLoopback(balancer.server, port, host);
    return balancer;
  }

  /** Resolves when the callers have hung up, so that their next call finds the present endpoints and certificates. */
  async closeConnections(): Promise<void> {
    await Promise.allSettled([...this.sockets].map((socket) => once(socket.end(), 'close')));
  }

  stop(): void {
    this.server.close();
    for (const socket of this.sockets) socket.destroy();
  }
}
