import { destination, pino } from 'pino';
import { systemClock } from '../kube/clock.js';
import { type OperatorOptions, runOperator } from '../operator/operator.js';
import { ClusterState } from '../state/cluster-state.js';
import { connect } from './connect.js';
import { curlHints } from './curl-hints.js';
import { keepHeapSmall } from './heap.js';
import { loadFiles } from './load.js';
import type { SourceOptions } from './options.js';
import { shutdownSignal } from './shutdown.js';

export type ServeOptions = SourceOptions & OperatorOptions & { logLevel: string };

export async function serve(options: ServeOptions): Promise<void> {
  keepHeapSmall(systemClock);
  const { from, logLevel: level } = options;
  const files = from && (await loadFiles(from));
  const signal = shutdownSignal();
  const log = pino({ level, base: null, formatters: { level: (level) => ({ level }) } }, destination(2));
  const connection = from ? undefined : await connect(options);
  const ownNamespace = options.leaseNamespace ?? connection?.podNamespace;
  const state = files ?? new ClusterState(systemClock, ownNamespace);
  const onListening = (url: string): void => from && console.log(curlHints(state, url));
  await runOperator(
    { state, connection, ownNamespace, clock: systemClock, log, signal, onListening },
    options,
  );
}
