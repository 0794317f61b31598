import t from 'tap';
import { upgradeBusyCluster } from './busy-cluster.js';

t.test('a cluster in which 0.3.0 is busy is upgraded', (t) =>
  upgradeBusyCluster(t, '27bd35a946c99a65d0813e1a5fb9ecb74811f151'),
);
