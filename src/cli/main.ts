#!/usr/bin/env node
import { basename } from 'node:path';
import { CommanderError } from 'commander';
import { SetupError } from '../kube/errors.js';
import { buildProgram } from './program.js';
import { printable } from './terminal.js';

// As in `kube-apportion nodes | head`: the reader has what it wanted.
process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  if (error.code !== 'EPIPE') throw error;
  process.exit();
});

const name = basename(process.argv[1] ?? '').startsWith('kubectl-') ? 'kubectl apportion' : 'kube-apportion';

try {
  await buildProgram(name).parseAsync();
} catch (error) {
  if (error instanceof CommanderError) {
    process.exitCode = error.exitCode === 0 ? 0 : 2;
  } else if (error instanceof SetupError) {
    for (const line of error.message.split('\n')) console.error(`error: ${printable(line)}`);
    // Whatever was started before the fault, such as a watch, must not keep the process alive.
    process.stderr.write('', () => process.exit(1));
  } else {
    throw error;
  }
}
