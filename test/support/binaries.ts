/** Finds the programs that the end-to-end tests run, installing them from conda-forge if need be. */
import { randomUUID } from 'node:crypto';
import { existsSync, rmSync, symlinkSync } from 'node:fs';
import { homedir } from 'node:os';
import { delimiter, dirname, join } from 'node:path';
import { succeed } from './processes.js';

const {
  KUBERNETES_BIN_DIR,
  KUBERNETES_VERSION,
  PATH = '',
  XDG_CACHE_HOME = join(homedir(), '.cache'),
} = process.env;
const PLANE = ['etcd', 'kube-apiserver', 'kube-controller-manager', 'kube-scheduler', 'kubectl'] as const;

export type PlaneProgram = (typeof PLANE)[number];

export function onPath(program: string): string | undefined {
  return PATH.split(delimiter)
    .map((folder) => join(folder, program))
    .find((path) => existsSync(path));
}

async function fromConda(
  environment: string,
  program: string,
  packages: string[],
  otherwise: string,
): Promise<string> {
  const prefix = join(XDG_CACHE_HOME, 'kube-apportion', environment);
  const path = join(prefix, 'bin', program);
  if (existsSync(path)) return path;
  const conda = ['micromamba', 'mamba', 'conda'].map(onPath).find(Boolean);
  if (!conda) throw new Error(`${program} is needed. Install micromamba, mamba or conda, or ${otherwise}.`);
  // Another test file may be installing it too. Each takes a folder of its own, and the first to finish is linked.
  const own = `${prefix}.${randomUUID()}`;
  await succeed(conda, [
    'create',
    '-y',
    '-q',
    '-p',
    own,
    '--override-channels',
    '-c',
    'conda-forge',
    ...packages,
  ]);
  try {
    symlinkSync(own, prefix);
  } catch (error) {
    rmSync(own, { recursive: true });
    if (!existsSync(path)) throw error;
  }
  return path;
}

export async function planeProgram(program: PlaneProgram): Promise<string> {
  if (KUBERNETES_BIN_DIR) {
    const path = join(KUBERNETES_BIN_DIR, program);
    if (!existsSync(path))
      throw new Error(`KUBERNETES_BIN_DIR must hold ${PLANE.join(', ')}; ${path} is missing.`);
    return path;
  }
  const found = !KUBERNETES_VERSION && PLANE.every(onPath) && onPath(program);
  if (found) return found;
  const version = KUBERNETES_VERSION ?? '1.34.3';
  const packages = [`kubernetes-server=${version}`, `kubernetes-client=${version}`, 'etcd'];
  return fromConda(
    `kubernetes-${version}`,
    program,
    packages,
    `put ${PLANE.join(', ')} on PATH or in KUBERNETES_BIN_DIR`,
  );
}

export async function helmProgram(major: 3 | 4): Promise<string> {
  const setting = `HELM${major}`;
  return (
    process.env[setting] ??
    fromConda(`helm-${major}`, 'helm', [`kubernetes-helm=${major}`], `set ${setting} to its path`)
  );
}

export async function prometheusProgram(): Promise<string> {
  return onPath('prometheus') ?? fromConda('prometheus', 'prometheus', ['prometheus'], 'put it on PATH');
}

/** It checks the workflows' scripts too, if it is told where shellcheck is. */
export async function actionlintCommand(): Promise<[program: string, args: string[]]> {
  const [actionlint, shellcheck] = ['actionlint', 'shellcheck'].map(onPath);
  if (actionlint && shellcheck) return [actionlint, []];
  const program = await fromConda(
    'actionlint',
    'actionlint',
    ['actionlint', 'shellcheck'],
    'put it and shellcheck on PATH',
  );
  return [program, [`-shellcheck=${join(dirname(program), 'shellcheck')}`]];
}
