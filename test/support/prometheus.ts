/** A real Prometheus server on loopback. */
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Test } from 'tap';
import { stringify } from 'yaml';
import { prometheusProgram } from './binaries.js';
import { freePort, Process, scratch } from './processes.js';
import { untilInRealTime } from './until.js';

export interface Sample {
  labels: Record<string, string>;
  value: number;
}

export class Prometheus {
  private constructor(
    private readonly address: string,
    private readonly targets: readonly string[],
  ) {}

  /** Each target is `host:port`. */
  static async start(t: Test, targets: string[]): Promise<Prometheus> {
    const [program, folder] = [await prometheusProgram(), scratch()];
    const config = join(folder, 'prometheus.yaml');
    const job = { job_name: 'kube-apportion', scrape_interval: '1s', static_configs: [{ targets }] };
    writeFileSync(config, stringify({ scrape_configs: [job] }));
    const address = `127.0.0.1:${await freePort()}`;
    const server = new Process(program, [
      `--config.file=${config}`,
      `--storage.tsdb.path=${join(folder, 'data')}`,
      `--web.listen-address=${address}`,
    ]);
    t.teardown(() => {
      if (!t.passing()) t.comment(server.stderr.slice(-2500));
      return server.stop();
    });
    await untilInRealTime('Prometheus to be ready', () => server.stderr.includes('Server is ready'));
    return new Prometheus(address, targets);
  }

  /** `time` is in seconds since the epoch. */
  async query(query: string, time = Date.now() / 1000): Promise<Sample[]> {
    const body = new URLSearchParams({ query, time: String(time) });
    const reply = await fetch(`http://${this.address}/api/v1/query`, { method: 'POST', body });
    const { data, error } = await reply.json();
    if (!reply.ok) throw new Error(`${query}: ${error}`);
    return data.result.map(({ metric, value }) => ({ labels: metric, value: Number(value[1]) }));
  }

  /** Waits for a time at which queries see every target as it is now, and will go on doing so. */
  untilScraped(): Promise<number> {
    const since = Date.now() / 1000;
    return untilInRealTime('a scrape of every target', async () => {
      // A scrape is stored under the time of its start, so a time is settled only once each target has a later one.
      const latest = await this.query('timestamp(up)');
      const time = Math.min(...latest.map(({ value }) => value));
      if (latest.length < this.targets.length) return undefined;
      const fresh = await this.query(`up == 1 and timestamp(up) > ${since}`, time);
      return fresh.length === this.targets.length ? time : undefined;
    });
  }
}
