/** Each node group's shortages, from its status, so that every replica reports the same. */
import type { GroupRecord } from '../objects/custom-resources.js';
import type { Table } from './table.js';

function earliest({ status: { shortages } }: GroupRecord, field: 'since' | 'retryAt'): number | undefined {
  return shortages?.length ? Math.min(...shortages.map((one) => Date.parse(one[field]) / 1000)) : undefined;
}

export const GROUP_TABLE: Table<GroupRecord> = {
  labelsOf: ({ name }) => ({ group: name }),
  metrics: [
    [
      'group_available',
      '0 while no node of the group can be had for pods of some shape.',
      ({ status }) => Number(!status.shortages?.length),
    ],
    [
      'group_next_probe_timestamp_seconds',
      'When a short group is asked again.',
      (group) => earliest(group, 'retryAt'),
    ],
  ],
};

export const SHORTAGE_TABLE: Table<GroupRecord> = {
  labelsOf: ({ name, status }) => ({ group: name, source: status.shortages?.[0]?.source }),
  metrics: [
    [
      'group_shortage_start_timestamp_seconds',
      'Since when the group is short, and on whose word.',
      (group) => earliest(group, 'since'),
    ],
  ],
};
