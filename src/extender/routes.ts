/** The routes that the scheduler calls. */
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import { acceptBodies, parseBody } from '../http/body.js';
import { NOT_SYNCED } from '../http/health.js';
import { RequestError } from '../http/request-error.js';
import type { Clock } from '../kube/clock.js';
import { keyOf } from '../objects/resources.js';
import { word } from '../reasons/reason.js';
import type { ClusterState } from '../state/cluster-state.js';
import type { Decision } from './decision.js';
import { filterFailure, filterReply } from './filter.js';
import { MOST_FIELDS } from './limits.js';
import { preemptReply } from './preempt.js';
import { prioritizeReply } from './prioritize.js';
import { SeatAllocator } from './seat-allocator.js';
import { guessRevision } from './typed-pod.js';
import { NodeWindow } from './window.js';
import { type PodRequest, readNodesRequest, readPreemptRequest } from './wire.js';

export interface RouteOptions {
  state: ClusterState;
  clock: Clock;
  log: Logger;
  nodeWindow: number;
  maxBodyBytes: number;
  /** Hears of every request. */
  observe: (verb: string, outcome: string, seconds: number) => void;
}

type Request = FastifyRequest<{ Body: Buffer; Querystring: { dryRun?: unknown } }>;

/** A slip such as `dryRun=yes` or `dryrun=true` must not reserve a seat. `All` is how the Kubernetes API spells it. */
function isDryRun({ query: { dryRun, ...others } }: Request): boolean {
  if (Object.keys(others).length > 0) throw new RequestError(400, 'the only query parameter is dryRun');
  if (dryRun === undefined || dryRun === 'false') return false;
  if (dryRun === 'true' || dryRun === 'All') return true;
  throw new RequestError(400, 'dryRun must be true, All or false');
}

const outcomeOf = (decision: Decision): string =>
  decision.kind === 'managed' ? decision.outcome : decision.kind;

function logLine(verb: string, { pod, nodeNames }: PodRequest, decision: Decision): object {
  const { attempt } = decision.query;
  const line = { verb, pod: keyOf(pod), attempt, outcome: outcomeOf(decision), nodes: nodeNames.length };
  if (decision.kind !== 'managed')
    return decision.kind === 'held' ? { ...line, reason: word(decision.reason) } : line;
  const { policy, compiled, occupancy, eligible } = decision;
  const [best] = eligible;
  const seat = best && { entry: compiled.entries[best.entry]?.name, seat: best.seat };
  return { ...line, policy: keyOf(policy), held: occupancy.taken, replicas: occupancy.replicas, ...seat };
}

export function addRoutes(
  app: FastifyInstance,
  { state, clock, log, nodeWindow, maxBodyBytes, observe }: RouteOptions,
): void {
  const allocator = new SeatAllocator(state, clock);
  const window = new NodeWindow(nodeWindow);
  const limits = { maxBytes: maxBodyBytes, mostFields: MOST_FIELDS };

  acceptBodies(app, maxBodyBytes, '--max-body-mib');

  function route<R extends PodRequest>(
    verb: 'filter' | 'prioritize' | 'preempt',
    read: (body: unknown, cluster: ClusterState) => R,
    replyTo: (request: R, decision: Decision) => unknown,
  ): void {
    const handler = async (http: Request, reply: FastifyReply): Promise<unknown> => {
      const request = read(parseBody(http.body, limits, 'JSON with Pod and NodeNames'), state);
      if (state.sync === 'loading') {
        if (verb !== 'filter') throw new RequestError(503, NOT_SYNCED);
        observe(verb, 'error', reply.elapsedTime / 1000);
        return filterFailure(NOT_SYNCED);
      }
      const { pod, nodeNames, preemption } = request;
      const attempt = !isDryRun(http) && state.reservations.canReserve(pod);
      const guessedRevision = guessRevision(state, pod, attempt);
      const asked = { pod, nodeNames, preemption, attempt, guessedRevision };
      const decision = verb === 'prioritize' ? allocator.decide(asked) : await allocator.allocate(asked);
      if (log.isLevelEnabled('debug')) log.debug(logLine(verb, request, decision), 'decision');
      const body = replyTo(request, decision);
      observe(verb, outcomeOf(decision), reply.elapsedTime / 1000);
      return body;
    };
    const onError = (_request: Request, reply: FastifyReply, _error: Error, done: () => void): void => {
      observe(verb, 'error', reply.elapsedTime / 1000);
      done();
    };
    for (const prefix of ['', '/schedule']) app.post(`${prefix}/${verb}`, { onError }, handler);
  }

  route('filter', readNodesRequest, (request, decision) => filterReply(window, request, decision));
  route('prioritize', readNodesRequest, prioritizeReply);
  route('preempt', readPreemptRequest, preemptReply);
}
