import t from 'tap';
import { readGatedPod } from '../../src/objects/gated-pod.js';
import { inRegistry, pinRequest } from '../../src/pinning/patches.js';
import { pinsOf } from '../../src/seats/pins.js';
import { pod } from '../support/objects.js';

t.test('imageRegistry replaces the registry, and keeps the path, tag and digest', async (t) => {
  for (const [image, wanted] of [
    ['nginx:1.27', 'library/nginx:1.27'],
    ['docker.io/nginx', 'library/nginx'],
    ['team/app@sha256:abc', 'team/app@sha256:abc'],
    ['example.test/app', 'app'],
    ['localhost/app', 'app'],
    ['host:5000/team/app:1', 'team/app:1'],
    ['mirror.test/hub/app', 'app'],
  ])
    t.equal(inRegistry(image, 'mirror.test/hub'), `mirror.test/hub/${wanted}`, image);
});

t.test("overrides yield to the pod's own values, and never take it from its owner", async (t) => {
  const podOverrides = {
    labels: { app: 'other', canary: 'true', tier: 'cheap' },
    annotations: { note: 'theirs', cost: 'low', 'kube-apportion/node-groups': 'forged' },
  };
  const [pin] = pinsOf([{ name: 'spot', spec: { nodes: ['a'], podOverrides } }], false, String);
  const gated = pod('web', { metadata: { labels: { app: 'web' }, annotations: { note: 'own' } } });
  const { body } = pinRequest(readGatedPod(gated), {
    pod: { uid: 'uid', namespace: 'shop', name: 'web', version: 7n },
    pin,
    selector: { matchExpressions: [{ key: 'canary', operator: 'DoesNotExist' }] },
    now: 5000,
  });
  t.strictSame(body.metadata, {
    uid: 'uid',
    resourceVersion: '7',
    labels: { tier: 'cheap' },
    annotations: {
      cost: 'low',
      'kube-apportion/node-groups': 'spot',
      'kube-apportion/fallback': null,
      'kube-apportion/urgent': null,
      'kube-apportion/pinned': `uid/${pin.hash}/5`,
    },
  });
});
