import t from 'tap';
import { upgradeBusyCluster } from './busy-cluster.js';

t.test('a cluster in which 0.2.0 is busy is upgraded', (t) =>
  upgradeBusyCluster(t, '5aa85371e324106f2a47e1ab9e4618af0d3d4585'),
);
