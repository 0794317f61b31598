import { existsSync, readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { cli, Process, scratch } from '../support/processes.js';
import { until } from '../support/until.js';

t.test('the demo plays its story, leaves a cluster to explore, and cleans up', async (t) => {
  const TMPDIR = scratch();
  const demo = new Process(process.execPath, ['--import=tsx', 'scripts/demo/main.ts'], { env: { TMPDIR } });
  t.teardown(() => demo.stop('SIGINT'));
  await until('the end of the story', () => /Ctrl-C/.test(demo.stdout) || demo.child.exitCode, 600_000);
  const chapters = demo.stdout.split(/^\d\. /m).slice(1);
  const splits = chapters.map((text) => text.match(/(?<=^ {2}(spot|on-demand) +)\d+/gm)?.join('/'));
  // By the time that the loss of spot is drawn, some pods may have spilled.
  t.match(splits, ['1/2', '14/6', /^0\//, '0/20', '14/6', '7/3'], 'each chapter ends at its split');
  t.match(chapters[3], '██████++++++++++++++');
  t.match(chapters[3].replace(/\s+/g, ' '), /spot is short: .*karpenter can add none/);
  t.notMatch(chapters[4], 'is short');

  const [, KUBECONFIG] = /export KUBECONFIG=(\S+)/.exec(demo.stdout);
  t.match((await cli(['status'], { env: { KUBECONFIG } })).stdout, 'Policy default/web: Balanced');

  const children = readFileSync(`/proc/${demo.child.pid}/task/${demo.child.pid}/children`, 'utf8')
    .trim()
    .split(' ');
  t.ok(children.length >= 6, 'the control plane and the product run');
  t.equal(await demo.stop('SIGINT'), 0);
  await until('its processes to end', () => children.every((pid) => !existsSync(`/proc/${pid}/exe`)));
  t.same(
    readdirSync(TMPDIR).filter((name) => name.startsWith('kube-apportion')),
    [],
  );
});
