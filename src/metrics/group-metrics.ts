/** Each node group's shortages, from its status, so that every replica reports the same. */
import type { Shortage } from '../api/node-group.js';
import type { GroupRecord } from '../objects/custom-resources.js';
import type { Series, SlicedGauge } from './sliced-gauge.js';

const earliest = (shortages: readonly Shortage[], field: 'since' | 'retryAt'): number =>
  Math.min(...shortages.map((one) => Date.parse(one[field]) / 1000));

export const GROUP_GAUGES: SlicedGauge<GroupRecord>[] = [
  {
    name: 'group_available',
    help: '0 while no node of the group can be had for pods of some shape.',
    labelNames: ['group'],
    seriesOf: ({ name: group, status }) => [[{ group }, Number(!status.shortages?.length)]],
  },
  {
    name: 'group_shortage_start_timestamp_seconds',
    help: 'Since when the group is short, and on whose word.',
    labelNames: ['group', 'source'],
    seriesOf: ({ name: group, status: { shortages = [] } }) =>
      shortages.slice(0, 1).map(({ source }): Series => [{ group, source }, earliest(shortages, 'since')]),
  },
  {
    name: 'group_next_probe_timestamp_seconds',
    help: 'When a short group is asked again.',
    labelNames: ['group'],
    seriesOf: ({ name: group, status: { shortages = [] } }) =>
      shortages.length > 0 ? [[{ group }, earliest(shortages, 'retryAt')]] : [],
  },
];
