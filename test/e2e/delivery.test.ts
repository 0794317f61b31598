import { cpSync, existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { BEFORE_RELEASE } from '../support/before-release.js';
import { actionlintCommand, planeProgram } from '../support/binaries.js';
import { ControlPlane } from '../support/control-plane.js';
import { ROOT, run, scratch, serve, succeed } from '../support/processes.js';

t.setTimeout(0);
const plane = await ControlPlane.start();
t.teardown(() => plane.stop());
const env = { npm_config_prefer_offline: 'true', npm_config_audit: 'false' };

// A repository of the working tree as it is, so that uncommitted changes are tested too.
const checkout = scratch();
for (const file of (await succeed('git', ['ls-files', '--cached', '--others', '--exclude-standard']))
  .trim()
  .split('\n')) {
  if (existsSync(file)) cpSync(file, join(checkout, file));
}
const identity = ['-c', 'user.name=test', '-c', 'user.email=test@example.test'];
for (const args of [['init'], ['add', '.'], [...identity, 'commit', '-m', 'test']])
  await succeed('git', args, { cwd: checkout });

async function expectWorking(t, bin, examples) {
  const { process, url } = await serve(['--from', join(examples, 'cluster')], { cwd: scratch() }, bin);
  const reply = await fetch(`${url}/filter`, {
    method: 'POST',
    body: readFileSync(join(examples, 'requests/next-pod.json')),
  });
  t.same((await reply.json()).NodeNames, ['on-demand-a', 'on-demand-b']);
  t.equal(await process.stop('SIGTERM'), 0);
  const live = await serve(['--kubeconfig', plane.kubeconfig], { cwd: scratch() }, bin);
  t.equal((await fetch(`${live.url}/readyz`)).status, 200);
  t.equal(await live.process.stop('SIGTERM'), 0);
}

for (const source of ['npm pack', 'a git URL']) {
  t.test(`the package installs from ${source}`, source === 'npm pack' ? {} : BEFORE_RELEASE, async (t) => {
    t.setTimeout(0);
    const cwd = scratch();
    writeFileSync(join(cwd, 'package.json'), '{}');
    const pack = async () =>
      join(
        cwd,
        (await succeed('npm', ['pack', '--silent', '--ignore-scripts', `--pack-destination=${cwd}`])).trim(),
      );
    await succeed('npm', ['install', source === 'npm pack' ? await pack() : `git+file://${checkout}`], {
      cwd,
      env,
    });
    const bins = join(cwd, 'node_modules/.bin');
    const examples = join(cwd, 'node_modules/kube-apportion/examples');
    await expectWorking(t, join(bins, 'kube-apportion'), examples);
    const plugin = await succeed(
      await planeProgram('kubectl'),
      ['apportion', 'status', '--from', join(examples, 'cluster')],
      {
        env: { PATH: `${bins}:${process.env.PATH}` },
      },
    );
    t.match(plugin, /on-demand +2\/3/);
  });
}

t.test("the Dockerfile's steps, run in plain folders, give a working program", BEFORE_RELEASE, async (t) => {
  t.setTimeout(0);
  const root = scratch();
  const inRoot = (text) => text.replace(/(?<=^| )\/(?=app|build|usr)/g, `${root}/`);
  mkdirSync(join(root, 'usr/local/bin'), { recursive: true });
  let cwd = root;
  for (const line of readFileSync(join(ROOT, 'Dockerfile'), 'utf8').split('\n')) {
    const [instruction, ...words] = inRoot(line).split(' ');
    if (instruction === 'WORKDIR') mkdirSync((cwd = words[0]));
    if (instruction === 'RUN') await succeed('sh', ['-c', words.join(' ')], { cwd, env });
    if (instruction === 'COPY') {
      const sources = words.slice(0, -1).filter((word) => !word.startsWith('--'));
      await succeed('cp', ['-R', ...sources, join(cwd, words.at(-1))], { cwd: checkout });
    }
  }
  t.notOk(existsSync(join(root, 'app/node_modules/typescript')));
  await expectWorking(t, join(root, 'usr/local/bin/kube-apportion'), join(ROOT, 'examples'));
});

t.test('actionlint accepts the release workflow, and would refuse a broken one', async (t) => {
  t.setTimeout(0);
  const [actionlint, args] = await actionlintCommand();
  const workflow = readFileSync('.github/workflows/release.yaml', 'utf8');
  const check = (input) => run(actionlint, [...args, '-'], { input });
  t.match(await check(workflow), { code: 0 });
  t.match(await check(workflow.replace('needs: [test', 'needs: [tests')), { code: 1, stdout: 'job-needs' });
  t.match(await check(workflow.replace('"$GITHUB_ACTOR"', '$GITHUB_ACTOR')), {
    code: 1,
    stdout: 'shellcheck',
  });
});
