/** TLS that admits only clients with a certificate, and follows the files when they are replaced. */
import { readFile } from 'node:fs/promises';
import { createSecureContext, type Server, type TlsOptions } from 'node:tls';
import { isDeepStrictEqual } from 'node:util';
import { messageOf, SetupError } from '../kube/errors.js';
import type { Runtime } from '../kube/runtime.js';

export interface TlsFiles {
  cert: string;
  key: string;
  clientCa: string;
}

// Polled, because the kubelet swaps a mounted Secret through symbolic links, which file watchers miss.
const CHECK_MS = 2000;

export async function readTls(files: TlsFiles): Promise<TlsOptions> {
  try {
    const [cert, key, ca] = await Promise.all(
      [files.cert, files.key, files.clientCa].map((file) => readFile(file)),
    );
    if (!ca?.includes('BEGIN CERTIFICATE')) throw new Error(`${files.clientCa} holds no PEM certificate`);
    createSecureContext({ cert, key, ca });
    return { cert, key, ca, requestCert: true, rejectUnauthorized: true };
  } catch (error) {
    throw new SetupError(`cannot use the TLS files: ${messageOf(error)}`);
  }
}

export async function followTls(
  server: Server,
  files: TlsFiles,
  inUse: TlsOptions,
  { clock, log, signal }: Runtime,
): Promise<void> {
  while (!signal.aborted) {
    try {
      const next = await readTls(files);
      if (!isDeepStrictEqual(next, inUse)) {
        server.setSecureContext((inUse = next));
        log.info('TLS files reloaded');
      }
    } catch (error) {
      log.warn({ error: messageOf(error) }, 'keeping the present certificates');
    }
    await clock.sleep(CHECK_MS, signal);
  }
}
