/** Lists, by asking the built program and reading the chart, every name that users can write against. */
import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Test } from 'tap';
import { parse } from 'yaml';
import * as annotations from '../../src/api/annotations.js';
import { isObject } from '../../src/api/validation.js';
import { fakeApi, kubeconfigFor } from './fake-api.js';
import { deployment, merge, node, nodeGroup, ownedBy, pod, policy, REBALANCE, workload } from './objects.js';
import { cli, ROOT, serve } from './processes.js';
import { until } from './until.js';

const CHART = join(ROOT, 'charts/kube-apportion');
const readYaml = (...path) => parse(readFileSync(join(CHART, ...path), 'utf8'));

/** The path of every key in a JSON value, such as `policies[].name`. */
function keysOf(value, path = '') {
  if (Array.isArray(value)) return value.flatMap((item) => keysOf(item, `${path}[]`));
  if (!isObject(value)) return [];
  return Object.entries(value).flatMap(([key, field]) => [
    `${path}.${key}`,
    ...keysOf(field, `${path}.${key}`),
  ]);
}

/** The path of every field and enum value that a JSON schema allows. */
function fieldsOf({ properties = {}, items, enum: values = [] }, path = '') {
  return [
    ...values.map((value) => `${path}=${value}`),
    ...(items ? fieldsOf(items, `${path}[]`) : []),
    ...Object.entries(properties).flatMap(([key, field]) => [
      `${path}.${key}`,
      ...fieldsOf(field, `${path}.${key}`),
    ]),
  ];
}

/** A cluster with enough wrong with it that no list in any command's output is empty. */
function troubledCluster() {
  const stored = (object) => merge(object, { metadata: { uid: `${object.kind}/${object.metadata.name}` } });
  const web = stored(deployment('web', 3));
  const replicaSet = stored(workload('ReplicaSet', 'web-1', 3, ownedBy(web)));
  const moving = {
    type: 'Rebalancing',
    status: 'True',
    reason: 'Moving',
    message: '',
    lastTransitionTime: '',
  };
  return {
    nodes: [node('s', 'spot'), node('o', 'on-demand')],
    nodegroups: [nodeGroup('spot', { nodes: ['s', 'absent'] }), nodeGroup('on-demand')].map(stored),
    propagationpolicies: [
      merge(stored(policy('web', { spot: 7, 'on-demand': 3, missing: 0 }, REBALANCE)), {
        status: { conditions: [moving] },
      }),
    ],
    deployments: [web],
    replicasets: [replicaSet],
    pods: ['a', 'b'].map((name) => stored(pod(name, ownedBy(replicaSet), { spec: { nodeName: 'o' } }))),
  };
}

async function flags() {
  const commands = (await cli(['--help'])).stdout.split('Commands:')[1].split('\n\n')[0];
  const found = [];
  for (const command of ['', ...commands.match(/(?<=^ {2})(?!help)\w+/gm)]) {
    const { stdout } = await cli([command, '--help'].filter(Boolean));
    for (const [option] of stdout.matchAll(/(?<=^ {2})(-\w, )?--[\w-]+/gm))
      found.push(...option.split(', ').map((flag) => `${command} ${flag}`.trim()));
  }
  return found;
}

async function commandKeys(kubeconfig) {
  const found = [];
  for (const args of [['plan'], ['status'], ['explain', 'a'], ['nodes'], ['usage', '--by=policy']]) {
    const { stdout } = await cli([...args, '--kubeconfig', kubeconfig, '-o', 'json']);
    found.push(...keysOf(JSON.parse(stdout), `${args[0]} `));
  }
  return found;
}

/** Each route that answers, and the keys of its reply. */
async function routes(url, candidates) {
  const body = JSON.stringify({
    Pod: { metadata: { labels: { app: 'web' } } },
    NodeNames: ['s'],
    NodeNameToMetaVictims: { s: { Pods: [{ UID: 'victim' }] } },
  });
  const found = [];
  for (const route of candidates) {
    const [method, path] = route.split(' ');
    const reply = await fetch(url + path, { method, body: method === 'POST' ? body : undefined });
    if (!reply.ok) continue;
    found.push(route, ...(method === 'POST' ? keysOf(await reply.json(), `${route} `) : []));
  }
  const refusal = await fetch(`${url}/filter`, { method: 'POST', body: '' });
  return [...found, ...keysOf(await refusal.json(), `${refusal.status} `)];
}

/** Each metric with its type, and each of its labels. */
async function metrics(url) {
  const text = await until('a first write to be counted', async () => {
    const scraped = await (await fetch(`${url}/metrics`)).text();
    return scraped.includes('writes_total{') && scraped;
  });
  return [
    ...text.match(/(?<=^# TYPE )kube_apportion_.*/gm),
    ...[...text.matchAll(/^(kube_apportion_\w+)\{(.*)\}/gm)].flatMap(([, name, labels]) =>
      labels.match(/\w+(?==")/g).map((label) => `${name}{${label}}`),
    ),
  ];
}

function crdFields() {
  return readdirSync(join(CHART, 'crds')).flatMap((file) => {
    const { group, names, scope, versions } = readYaml('crds', file).spec;
    return versions
      .filter(({ served }) => served)
      .flatMap(({ name, schema }) => [
        ...[names.plural, ...names.shortNames].map(
          (alias) => `${names.kind} ${scope} ${alias}.${name}.${group}`,
        ),
        ...fieldsOf(schema.openAPIV3Schema, `${names.kind} `),
      ]);
  });
}

/** A server does not list its routes, so the caller names those to try, as in `POST /filter`. */
export async function listInterfaces(t: Test, routesToTry: string[]): Promise<Record<string, string[]>> {
  const objects = troubledCluster();
  const { client } = await fakeApi(t, ({ url, response }) => {
    if (url.searchParams.has('watch')) return response.flushHeaders();
    const items = objects[url.pathname.split('/').at(-1)] ?? [];
    response.end(
      JSON.stringify({ metadata: { name: 'written', uid: 'written', resourceVersion: '1' }, items }),
    );
  });
  const kubeconfig = kubeconfigFor(client.connection.server);
  const { url, process } = await serve(['--kubeconfig', kubeconfig]);
  t.teardown(() => process.stop());
  const interfaces = {
    routes: await routes(url, routesToTry),
    metrics: await metrics(url),
    flags: await flags(),
    'JSON keys': await commandKeys(kubeconfig),
    'chart values': [
      ...keysOf(readYaml('values.yaml'), 'values.yaml '),
      ...fieldsOf(readYaml('values.schema.json'), 'values.schema.json '),
    ],
    'CRD fields': crdFields(),
    annotations: Object.values(annotations).flatMap((value) =>
      Array.isArray(value) ? value.map((pair) => pair.join(': ')) : [value],
    ),
  };
  return Object.fromEntries(
    Object.entries(interfaces).map(([kind, names]) => [kind, [...new Set(names)].sort()]),
  );
}
