import { hasStatus } from '../../../src/kube/errors.js';
import { pathOf } from '../../../src/kube/resource.js';
import { resourceOf } from '../api.js';
import type { SimulatedCluster } from '../simulated/cluster.js';

const RETRY_MS = 5000;
const TRIES = 24;

/** As `kubectl drain --force --timeout=2m`. A node that it empties is deleted, and any other is uncordoned. */
export async function drain({ api, shared }: SimulatedCluster, name: string): Promise<void> {
  const { clock, storage } = shared.plane;
  const cordon = (unschedulable) => storage.patch('nodes', node, { spec: { unschedulable } });
  const node = storage.get('nodes', { name });
  cordon(true);
  for (let tries = 0; tries < TRIES; tries++) {
    const pods = storage.all('pods').filter(({ spec }) => spec.nodeName === name);
    if (pods.length === 0) return api.delete('Node', name);
    for (const { metadata } of pods) {
      const path = `${pathOf(resourceOf('Pod'), metadata.namespace, metadata.name)}/eviction`;
      await api.client.json({ method: 'POST', path, body: {} }).catch((error) => {
        if (!hasStatus(error, 404, 429)) throw error;
      });
    }
    await clock.sleep(RETRY_MS);
  }
  cordon(false);
}
