/** Self-signed certificates. Each is its own authority, so the webhook configuration lists the certificates themselves. */
import { createPrivateKey, KeyObject, webcrypto, X509Certificate } from 'node:crypto';
import { isIP } from 'node:net';
import type { KeyPair } from '../../http/tls.js';
import { timestamp } from '../../kube/text.js';

export const LIFETIME_MS = 365 * 24 * 60 * 60_000;
// The API server's clock may be behind ours.
const BACKDATED_MS = 60 * 60_000;
const ALGORITHM = { name: 'ECDSA', namedCurve: 'P-256', hash: 'SHA-256' };

export async function makeCertificate(hosts: readonly string[], now: number): Promise<KeyPair> {
  // It is needed once in months, so no other run pays for loading it.
  const x509 = await import('@peculiar/x509');
  const keys = await webcrypto.subtle.generateKey(ALGORITHM, true, ['sign', 'verify']);
  const certificate = await x509.X509CertificateGenerator.createSelfSigned({
    name: `CN=kube-apportion webhook ${timestamp(now)}`,
    notBefore: new Date(now - BACKDATED_MS),
    notAfter: new Date(now + LIFETIME_MS),
    signingAlgorithm: ALGORITHM,
    keys,
    extensions: [
      new x509.SubjectAlternativeNameExtension(
        hosts.map((value) => ({ type: isIP(value) ? 'ip' : 'dns', value })),
      ),
      new x509.ExtendedKeyUsageExtension([x509.ExtendedKeyUsage.serverAuth]),
    ],
  });
  const key = KeyObject.from(keys.privateKey).export({ type: 'pkcs8', format: 'pem' }).toString();
  return { cert: `${certificate.toString('pem')}\n`, key };
}

/** Milliseconds since the epoch. */
export const expiryOf = ({ cert }: KeyPair): number => Date.parse(new X509Certificate(cert).validTo);

/** Whether the pair can be served for all of the hosts, at least until the given time. */
export function servesUntil(pair: KeyPair, hosts: readonly string[], time: number): boolean {
  try {
    const certificate = new X509Certificate(pair.cert);
    return (
      certificate.checkPrivateKey(createPrivateKey(pair.key)) &&
      hosts.every((host) => (isIP(host) ? certificate.checkIP(host) : certificate.checkHost(host))) &&
      expiryOf(pair) > time
    );
  } catch {
    // The Secret is still empty, or somebody has spoilt it.
    return false;
  }
}
