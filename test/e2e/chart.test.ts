import { readFileSync } from 'node:fs';
import t from 'tap';
import { parse, parseAllDocuments, stringify } from 'yaml';
import { helmProgram, onPath } from '../support/binaries.js';
import { E2eCluster, startSharedPlane } from '../support/e2e-cluster.js';
import { deployment, merge, REBALANCE, template } from '../support/objects.js';
import { BIN, freePort, Process, run, succeed } from '../support/processes.js';
import { until, untilEqual } from '../support/until.js';

const shared = await startSharedPlane(t, { crds: false });
const { plane } = shared;
const CHART = ['charts/kube-apportion', '--set=image.repository=example.test/kube-apportion'];
const env = { KUBECONFIG: plane.kubeconfig, HELM_CACHE_HOME: plane.folder, HELM_CONFIG_HOME: plane.folder };
const helm = async (major, ...args) => succeed(await helmProgram(major), args, { env });
const render = async (major, ...args) =>
  parseAllDocuments(await helm(major, 'template', 'x', ...CHART, '--kube-version=1.34.3', ...args))
    .map((one) => one.toJS())
    .filter(Boolean);
const only = (objects, kind) => objects.find((object) => object.kind === kind);

async function restricted(namespace) {
  await plane.kubectl('create', 'namespace', namespace);
  await plane.kubectl('label', 'namespace', namespace, 'pod-security.kubernetes.io/enforce=restricted');
  return plane.api.in(namespace);
}

for (const major of [3, 4]) {
  t.test(`Helm ${major} renders and refuses what it should`, async (t) => {
    t.setTimeout(0);
    t.match(await helm(major, 'lint', '--strict', ...CHART), '0 chart(s) failed');
    for (const [version, tag] of [
      ['v1.31.4-eks-2d5f260', 'v1.31.4'],
      ['v1.32.3-gke.1785003', 'v1.32.3'],
      ['v1.30.3+k3s1', 'v1.30.3'],
      ['1.31', 'v1.31.0'],
    ]) {
      const { containers } = only(await render(major, `--kube-version=${version}`), 'Deployment').spec
        .template.spec;
      t.match(containers[1].image, new RegExp(`/kube-scheduler:${tag}$`));
    }
    await t.rejects(render(major, '--kube-version=1.29.0'), /kubeVersion/);
    await t.rejects(render(major, '--set=image.repository='), /no image is published/);
    await t.rejects(render(major, '--set=image.repository=example.test/a:1'), /must not end in a tag/);
    await t.resolves(render(major, '--set=image.repository=example.test:5000/a'));
    await t.rejects(render(major, '--set=tls.secretName=certs'), /is for scheduler.enabled=false/);
    await t.rejects(
      render(major, '--set=scheduler.enabled=false,replicas=2'),
      /reservations live in one process/,
    );
    await t.rejects(render(major, '--set=extender.nodewindow=1'), /nodewindow/);
    const note = 'a: "b"\n{{ c }}';
    const { metadata } = only(
      await render(major, `--set-json=podAnnotations=${JSON.stringify({ note })}`),
      'Deployment',
    ).spec.template;
    t.equal(metadata.annotations.note, note);
  });

  t.test(`Helm ${major} installs, upgrades and uninstalls under the restricted level`, async (t) => {
    t.setTimeout(0);
    const namespace = `helm-${major}`;
    const api = await restricted(namespace);
    const release = ['kube-apportion', ...CHART, '-n', namespace];
    const checksum = async () =>
      (await api.get('Deployment', 'kube-apportion')).spec.template.metadata.annotations['checksum/config'];
    const mayEvict = async () =>
      (
        await plane.tryKubectl([
          'auth',
          'can-i',
          'create',
          'pods',
          '--subresource=eviction',
          `--as=system:serviceaccount:${namespace}:kube-apportion`,
        ])
      ).code === 0;

    const notes = await helm(major, 'install', ...release);
    await untilEqual('admitted pods', async () => (await api.list('Pod')).length, 2);
    await plane.untilCrdsServe();
    const firstPolicy = /<<EOF\n([^]*)\nEOF/.exec(notes)[1];
    t.match(
      await plane.tryKubectl(['apply', '--dry-run=server', '-f', '-'], firstPolicy),
      { code: 0 },
      'the notes hold a valid policy',
    );
    t.ok(await mayEvict());

    const before = await checksum();
    await helm(major, 'upgrade', ...release, '--set=scheduler.qps=80,rbac.allowEviction=false');
    t.not(await checksum(), before, 'a change of config restarts the pods');
    await untilEqual('the right to evict', mayEvict, false);

    const alone = await helm(
      major,
      'upgrade',
      ...release,
      '--set=scheduler.enabled=false,tls.secretName=certs,networkPolicy.enabled=true',
    );
    const stanza = parse(/restart it:\n([^]*?)\n\nA scheduler/.exec(alone)[1]);
    const shipped = parse(readFileSync('scheduler-config.yaml', 'utf8'));
    t.has(stanza, {
      percentageOfNodesToScore: 100,
      profiles: shipped.profiles,
      extenders: [
        {
          ...shipped.extenders[0],
          urlPrefix: `https://kube-apportion.${namespace}.svc:10053`,
          enableHTTPS: true,
        },
      ],
    });
    await until('a pod without a scheduler', async () =>
      (await api.list('Pod')).some(({ spec }) => spec.containers.length === 1),
    );

    await helm(major, 'uninstall', 'kube-apportion', '-n', namespace);
    const left = await plane.kubectl(
      'get',
      'clusterroles,clusterrolebindings,rolebindings,deployments,services',
      '-A',
      '-o',
      'name',
    );
    t.notMatch(left, 'kube-apportion');
  });
}

/** Runs one pod of the release as two local processes, changing only addresses and credentials. */
async function startPair(cluster, api, kubeconfig) {
  const [extender, scheduler] = (await api.get('Deployment', 'kube-apportion')).spec.template.spec.containers;
  const [port, metricsPort, securePort] = [await freePort(), await freePort(), await freePort()];
  const local = (text) =>
    text.replaceAll('$(POD_IP)', '127.0.0.1').replace('10053', port).replace('10054', metricsPort);
  const config = parse(local((await api.get('ConfigMap', 'kube-apportion')).data['config.yaml']));
  const file = plane.write(
    `pair-${port}.yaml`,
    stringify(merge(config, { clientConnection: { kubeconfig } })),
  );
  const variables = {
    ...Object.fromEntries(extender.env.map(({ name, value }) => [name, value])),
    KUBECONFIG: kubeconfig,
  };
  const pair = {
    url: `http://127.0.0.1:${metricsPort}`,
    extender: cluster.own(
      new Process(BIN, [...extender.command.slice(1), ...extender.args.map(local)], { env: variables }),
    ),
  };
  await until('readiness', async () => (await fetch(pair.url + extender.readinessProbe.httpGet.path)).ok);
  pair.scheduler = cluster.own(
    await plane.launch(scheduler.command[0], [
      ...scheduler.args.map((arg) => arg.replace('/etc/kube-apportion/config.yaml', file)),
      '--bind-address=127.0.0.1',
      `--secure-port=${securePort}`,
      `--authentication-kubeconfig=${kubeconfig}`,
      `--authorization-kubeconfig=${kubeconfig}`,
    ]),
  );
  await pair.scheduler.logged(/attempting to acquire leader lease/i);
  await succeed('curl', ['-fsk', `https://127.0.0.1:${securePort}${scheduler.readinessProbe.httpGet.path}`]);
  return pair;
}

t.test(
  "two replicas do the whole job with the chart's own rights, and survive the loss of one",
  async (t) => {
    t.setTimeout(0);
    const api = await restricted('system');
    await helm(4, 'install', 'kube-apportion', ...CHART, '-n', 'system');
    await plane.untilCrdsServe();
    const cluster = await E2eCluster.open(t, shared, { bare: true });
    const token = (await plane.kubectl('-n', 'system', 'create', 'token', 'kube-apportion')).trim();
    const kubeconfig = plane.writeKubeconfig({ token });
    const active = await startPair(cluster, api, kubeconfig);
    await active.scheduler.logged(/successfully acquired lease/i);
    const standby = await startPair(cluster, api, kubeconfig);

    await cluster.setPolicy('web');
    await cluster.api.create(deployment('web', 20, template({ spec: { schedulerName: 'kube-apportion' } })));
    await cluster.expectSplit([14, 6]);
    await cluster.untilCosted(20);
    await cluster.scale(10);
    await cluster.expectSplit([7, 3]);
    await cluster.setPolicy('web', { spot: 1, 'on-demand': 1 }, REBALANCE);
    await cluster.expectSplit([5, 5]);
    t.equal(
      (await fetch(`${active.url}/filter`, { method: 'POST' })).status,
      404,
      'the open port reserves nothing',
    );

    const scrape = async () => (await fetch(`${active.url}/metrics`)).text();
    const metrics = await scrape();
    t.match(metrics, `kube_apportion_pods_placed{policy="${cluster.namespace}/web",entry="spot"} 5`);
    t.match(metrics, `kube_apportion_evictions_total{policy="${cluster.namespace}/web"} 2`);
    t.match(metrics, /^kube_apportion_writes_total\{resource="pods\/eviction",code="201"\}/m);
    t.match(metrics, /^kube_apportion_leader 1$/m);

    await t.test('promtool accepts the metrics and the alerts', async (t) => {
      if (!onPath('promtool')) throw new Error('promtool is needed on PATH. It comes with Prometheus.');
      t.match(await run('promtool', ['check', 'metrics'], { input: metrics }), { code: 0 });
      const objects = await render(4, '--set=metrics.alerts.enabled=true,metrics.podMonitor.enabled=true');
      t.same(only(objects, 'PodMonitor').spec.podMetricsEndpoints, [{ port: 'metrics' }]);
      const rules = stringify(only(objects, 'PrometheusRule').spec);
      t.match(await run('promtool', ['check', 'rules', plane.write('rules.yaml', rules)]), {
        code: 0,
        stdout: '5 rules',
      });
      for (const [name] of rules.matchAll(/kube_apportion_\w+/g)) t.match(metrics, `\n${name}`);
    });

    await cluster.scale(300);
    await until('a burst', () => cluster.bound > 50);
    await Promise.all([active.extender.stop(), active.scheduler.stop()]);
    await cluster.expectSplit([150, 150]);
    await cluster.untilCosted(300);
    t.equal((await cluster.events('Evicted')).length, 2, 'exact without a further eviction');
    for (const { extender, scheduler } of [active, standby])
      t.notMatch(extender.stderr + scheduler.stderr, /forbidden/i);

    await cluster.api.delete('PropagationPolicy', 'web');
    await until(
      'its series to go',
      async () => !(await (await fetch(`${standby.url}/metrics`)).text()).includes(cluster.namespace),
    );
  },
);
