/** The routes that the scheduler calls. */
import type { FastifyInstance, FastifyReply, FastifyRequest } from 'fastify';
import type { Logger } from 'pino';
import { BodyReader } from '../http/body.js';
import { NOT_SYNCED } from '../http/probes.js';
import { RequestError } from '../http/request-error.js';
import { keyOf } from '../objects/resources.js';
import { filterFailure, filterReply } from './filter.js';
import { preemptReply } from './preempt.js';
import { prioritizeReply } from './prioritize.js';
import type { SeatAllocator, Verdict } from './seat-allocator.js';
import { NodeWindow } from './window.js';
import { type PodRequest, readNodesRequest, readPreemptRequest } from './wire.js';

export interface RouteOptions {
  allocator: SeatAllocator;
  log: Logger;
  nodeWindow: number;
  maxBodyBytes: number;
  /** Hears of every request. */
  observe: (verb: string, outcome: string, seconds: number) => void;
}

type Request = FastifyRequest<{ Querystring: { dryRun?: unknown } }>;

/** A slip such as `dryRun=yes` or `dryrun=true` must not reserve a seat. `All` is how the Kubernetes API spells it. */
function isDryRun({ query: { dryRun, ...others } }: Request): boolean {
  if (Object.keys(others).length > 0) throw new RequestError(400, 'the only query parameter is dryRun');
  if (dryRun === undefined || dryRun === 'false') return false;
  if (dryRun === 'true' || dryRun === 'All') return true;
  throw new RequestError(400, 'dryRun must be true, All or false');
}

function logLine(verb: string, { nodeNames }: PodRequest, { question, decision }: Verdict): object {
  const line = {
    verb,
    pod: keyOf(question.pod),
    attempt: question.attempt,
    outcome: decision.outcome,
    nodes: nodeNames.length,
  };
  if (decision.outcome === 'held') return { ...line, reason: decision.assessment.reason };
  if (decision.outcome === 'free') return line;
  const { policy, compiled, occupancy } = decision.assessment;
  const [best] = decision.eligible;
  const entry = best && compiled.entries[best.entry]?.name;
  return {
    ...line,
    policy: keyOf(policy),
    held: occupancy.taken,
    replicas: occupancy.replicas,
    entry,
    seat: best?.seat,
  };
}

export function addRoutes(
  app: FastifyInstance,
  { allocator, log, nodeWindow, maxBodyBytes, observe }: RouteOptions,
): void {
  const { state } = allocator;
  const bodies = new BodyReader(maxBodyBytes);
  const window = new NodeWindow(nodeWindow);

  // Every body is JSON, whatever curl calls it, and the handlers read it themselves.
  app.addHook('onRequest', ({ headers }, _reply, done) => {
    headers['content-type'] = 'application/json';
    done();
  });
  app.addContentTypeParser('application/json', (_request, _payload, done) => done(null));

  function route<R extends PodRequest>(
    verb: string,
    read: (body: unknown) => R,
    judge: (request: R, dryRun: boolean) => Verdict | Promise<Verdict>,
    answer: (request: R, verdict: Verdict) => unknown,
  ): void {
    const handler = async (http: Request, reply: FastifyReply): Promise<unknown> => {
      const started = performance.now();
      let outcome = 'error';
      try {
        const request = read(await bodies.read(http.raw));
        if (state.sync === 'loading') {
          if (verb === 'filter') return filterFailure(NOT_SYNCED);
          throw new RequestError(503, NOT_SYNCED);
        }
        const verdict = await judge(request, isDryRun(http));
        if (log.isLevelEnabled('debug')) log.debug(logLine(verb, request, verdict), 'decision');
        outcome = verdict.decision.outcome;
        reply.type('application/json');
        return answer(request, verdict);
      } finally {
        observe(verb, outcome, (performance.now() - started) / 1000);
      }
    };
    for (const prefix of ['', '/schedule']) app.post(`${prefix}/${verb}`, handler);
  }

  route(
    'filter',
    readNodesRequest,
    (request, dryRun) => allocator.commit(request, dryRun, 'filter'),
    (request, verdict) => filterReply(state, window, request, verdict),
  );
  route(
    'prioritize',
    readNodesRequest,
    (request, dryRun) => allocator.consult(request, dryRun),
    ({ nodeNames }, { decision }) => prioritizeReply(nodeNames, decision),
  );
  route(
    'preempt',
    readPreemptRequest,
    (request, dryRun) => allocator.commit(request, dryRun, 'preempt'),
    preemptReply,
  );
}
