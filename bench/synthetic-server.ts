/**
 * Lists and watches of a synthetic cluster: `synthetic-server.ts PODS POLICIES NODES`.
 * /control/churn?events=N&perSecond=R replaces pods, /control/expire forces a list of pods,
 * /control/apply adds the objects in its body, /control/status?policy=NAME gives a policy's status,
 * /control/events?count=N sets the number of Events, or with `forbidden` refuses them,
 * and /control/calls counts the requests so far that were not watches.
 */
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { json } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { resourceOf } from '../test/support/api.js';
import { eventAbout } from '../test/support/autoscaler-voice.js';
import { type Json, type KubeObject, merge } from '../test/support/objects.js';
import { listenOnLoopback } from '../test/support/processes.js';
import {
  isPooled,
  PODS_PER_WORKLOAD,
  syntheticClusterPolicy,
  syntheticGroups,
  syntheticNamespaces,
  syntheticNode,
  syntheticPod,
  syntheticPolicy,
  syntheticSets,
  times,
} from './synthetic-objects.js';

const podCount = Number(process.argv[2]);
const policies = process.argv[3] === 'fleet' ? 'fleet' : Number(process.argv[3]);
const nodeCount = Number(process.argv[4]);
const sets = times(podCount / PODS_PER_WORKLOAD, syntheticSets).filter((_, app) => !isPooled(app, policies));
const objects: Record<string, KubeObject[]> = {
  nodes: times(nodeCount, syntheticNode),
  deployments: sets.map(({ owner }) => owner),
  replicasets: sets.map(({ replicaSet }) => replicaSet),
  nodegroups: syntheticGroups(),
  namespaces: syntheticNamespaces(),
  ...(policies === 'fleet'
    ? { clusterpropagationpolicies: [syntheticClusterPolicy()] }
    : { propagationpolicies: times(policies, syntheticPolicy) }),
};
const lives = new Uint32Array(podCount);
const versions = new Uint32Array(podCount).fill(1);
const watches = new Map<string, ServerResponse>();
let version = 1;
let replacements = 0;
let calls = 0;
let mayReadEvents = true;

const podAt = (position: number): string =>
  syntheticPod(position, lives[position] ?? 0, versions[position] ?? 1, policies, nodeCount);
const event = (type: string, object: string): string => `{"type":"${type}","object":${object}}\n`;

/** One in ten is Karpenter's, and so gets past the field selector. */
function unrelatedEvent(index: number): KubeObject {
  const metadata = { namespace: 'batch', name: `task-${index}`, uid: `task-${index}` };
  const [source, reason] = index % 10 === 0 ? ['karpenter', 'Nominated'] : ['kubelet', 'Pulled'];
  return merge(eventAbout({ metadata }, source, reason), { metadata: { resourceVersion: '1' } });
}

function page(plural: string, query: URLSearchParams): string {
  const [, source] = /^source=([^,]*)/.exec(query.get('fieldSelector') ?? '') ?? [];
  const all = (objects[plural] ?? []).filter((one) => !source || one.reportingComponent === source);
  // No pod lacks a node, or has a label that `ungate` looks for.
  const wantsOthers = query.has('labelSelector') || query.get('fieldSelector') === 'spec.nodeName=';
  const generated = plural === 'pods' && !wantsOthers ? podCount : 0;
  const total = generated + all.length;
  const start = Number(query.get('continue'));
  const end = Math.min(start + Number(query.get('limit')), total);
  // Like the real server, it leaves the kind out of a list's items.
  const item = (index: number): string =>
    index < generated
      ? podAt(index)
      : JSON.stringify({ ...all[index - generated], apiVersion: undefined, kind: undefined });
  const metadata = JSON.stringify({
    resourceVersion: String(version),
    continue: end < total ? String(end) : '',
  });
  return `{"metadata":${metadata},"items":[${times(end - start, (index) => item(start + index)).join(',')}]}`;
}

/** Four events: a pod changes and goes, and its replacement comes and changes. */
function replacePod(): string {
  const position = (++replacements * 7919) % podCount;
  const change = (type: string): string => {
    versions[position] = ++version;
    return event(type, podAt(position));
  };
  const leaving = change('MODIFIED') + change('DELETED');
  lives[position] = (lives[position] ?? 0) + 1;
  return leaving + change('ADDED') + change('MODIFIED');
}

async function churn(events: number, perSecond: number): Promise<void> {
  const started = performance.now();
  for (let sent = 0; sent < events; sent += 4) {
    const early = started + (sent / perSecond) * 1000 - performance.now();
    if (early > 0) await sleep(early);
    const watch = watches.get('pods');
    if (watch?.write(replacePod()) === false) await once(watch, 'drain');
  }
}

function apply(object: KubeObject): void {
  const { plural } = resourceOf(object.kind);
  object.metadata.resourceVersion = String(++version);
  (objects[plural] ??= []).push(object);
  watches.get(plural)?.write(event('ADDED', JSON.stringify(object)));
}

const find = (plural: string, name: unknown): KubeObject | undefined =>
  objects[plural]?.find(({ metadata }) => metadata.name === name);

async function answer(request: IncomingMessage, response: ServerResponse): Promise<string | undefined> {
  const { pathname, searchParams: query } = new URL(request.url ?? '', 'http://127.0.0.1');
  const [last = '', name, plural = ''] = pathname.split('/').reverse();
  if (name === 'control') {
    if (last === 'status') {
      const kind = policies === 'fleet' ? 'clusterpropagationpolicies' : 'propagationpolicies';
      return JSON.stringify(find(kind, query.get('policy'))?.status) ?? '';
    }
    if (last === 'apply') ((await json(request)) as KubeObject[]).forEach(apply);
    if (last === 'events') {
      mayReadEvents = query.get('count') !== 'forbidden';
      objects.events = times(Number(query.get('count')) || 0, unrelatedEvent);
    }
    if (last === 'churn') await churn(Number(query.get('events')), Number(query.get('perSecond')));
    if (last === 'expire') {
      watches.get('pods')?.end(event('ERROR', '{"code":410}'));
      await once(server, 'watch pods');
    }
    return String(calls);
  }
  if (last === 'events' && request.method === 'GET' && !mayReadEvents) {
    response.statusCode = 403;
    return '{}';
  }
  if (query.has('watch')) {
    watches.set(last, response);
    response.flushHeaders();
    const bookmarks = setInterval(
      () => response.write(event('BOOKMARK', `{"metadata":{"resourceVersion":"${version}"}}`)),
      30_000,
    );
    response.on('close', () => clearInterval(bookmarks));
    return void server.emit(`watch ${last}`);
  }
  calls++;
  if (request.method === 'GET') return page(last, query);
  const body = (await json(request)) as Json;
  const stored = last === 'status' && find(plural, name);
  if (!stored) return last === 'events' ? '{}' : podAt(0);
  stored.status = body.status;
  stored.metadata.resourceVersion = String(++version);
  watches.get(plural)?.write(event('MODIFIED', JSON.stringify(stored)));
  return JSON.stringify(stored);
}

const server = createServer({ keepAliveTimeout: 0 }, (request, response) => {
  void answer(request, response).then((text) => text === undefined || response.end(text));
});
console.error(`listening on http://127.0.0.1:${await listenOnLoopback(server)}`);
