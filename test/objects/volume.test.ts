import t from 'tap';
import { volumeRecord } from '../../src/objects/volume.js';

const [ZONE, REGION] = ['topology.kubernetes.io/zone', 'topology.kubernetes.io/region'];
const [OLD_ZONE, OLD_REGION] = ['zone', 'region'].map((key) => `failure-domain.beta.kubernetes.io/${key}`);

t.test(
  "a volume's zone and region labels, new or old, tie it to nodes as they do for the scheduler",
  async (t) => {
    for (const [volume, node, wanted] of [
      [{ [ZONE]: 'a__b' }, { [ZONE]: 'b' }, true],
      [{ [ZONE]: 'a__b' }, { [ZONE]: 'c' }, false],
      [{ [REGION]: 'north' }, { [REGION]: 'south' }, false],
      [{ [OLD_ZONE]: 'a' }, { [ZONE]: 'a' }, true],
      [{ [OLD_ZONE]: 'a' }, { [OLD_ZONE]: 'b' }, false],
      [{ [OLD_REGION]: 'north', [ZONE]: 'a' }, { [REGION]: 'south', [ZONE]: 'a' }, false],
      [{ [ZONE]: 'a' }, { [REGION]: 'north' }, false],
      [{ [ZONE]: 'a' }, {}, true],
    ]) {
      const { reaches } = volumeRecord({ metadata: { name: 'data', labels: volume } });
      t.equal(reaches({ name: 'node', labels: node }), wanted, JSON.stringify([volume, node]));
    }
  },
);
