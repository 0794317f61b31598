/** An earlier release, built from this repository's history with the dependencies that it had. */
import { chmodSync } from 'node:fs';
import { join } from 'node:path';
import { run, scratch, succeed } from '../support/processes.js';

export interface OldBuild {
  bin: string;
  chart: string;
}

export async function buildCommit(commit: string): Promise<OldBuild> {
  const cwd = scratch();
  const archive = join(cwd, 'source.tar');
  const { code, stderr } = await run('git', ['archive', `--output=${archive}`, commit]);
  if (code !== 0)
    throw new Error(
      `This test builds commit ${commit}, so it needs a git clone with history; in a shallow one, run "git fetch --unshallow". (${stderr.trim()})`,
    );
  await succeed('tar', ['-xf', archive], { cwd });
  // Its tools for development take longer to install than all the rest, so our compiler builds it.
  await succeed('npm', ['ci', '--omit=dev', '--ignore-scripts', '--prefer-offline', '--no-audit'], { cwd });
  await succeed('npx', [
    'tsc',
    '--noCheck',
    '--noResolve',
    '--types',
    'null',
    '-p',
    join(cwd, 'tsconfig.build.json'),
  ]);
  const bin = join(cwd, 'dist/cli/main.js');
  chmodSync(bin, 0o755);
  return { bin, chart: join(cwd, 'charts/kube-apportion') };
}
