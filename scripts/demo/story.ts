/** What happens, chapter by chapter, and how the status shows that each is over. */
import { messageOf } from '../../src/kube/errors.js';
import type { PolicySummary } from '../../src/reports/status-report.js';
import { until } from '../../test/support/until.js';
import type { DemoCluster } from './cluster.js';
import type { Screen } from './screen.js';
import type { StatusWatch } from './status-watch.js';

interface Chapter {
  caption: string;
  /** Absent if it follows by itself from the chapter before. */
  begin?: (cluster: DemoCluster) => Promise<void> | void;
  isOver: (policy: PolicySummary) => boolean;
}

const running =
  (...split: [spot: number, onDemand: number]) =>
  ({ entries }: PolicySummary): boolean =>
    split.every((pods, entry) => entries[entry]?.placed === pods && entries[entry].ready === pods);

const balancedAt =
  (spot: number, onDemand: number) =>
  (policy: PolicySummary): boolean =>
    policy.balanced && policy.moves.length === 0 && running(spot, onDemand)(policy);

const CHAPTERS: Chapter[] = [
  {
    caption: 'The policy says 70% spot, 30% on-demand, at least 2 on-demand. 3 pods start.',
    begin: (cluster) => cluster.scale(3),
    isOver: balancedAt(1, 2),
  },
  {
    caption: 'A burst to 20 pods. Each is pinned to a group, and the autoscaler adds nodes.',
    begin: (cluster) => cluster.scale(20),
    isOver: balancedAt(14, 6),
  },
  {
    caption: 'Every spot node is taken away, and no new one can be had. 14 pods wait.',
    begin: (cluster) => cluster.loseSpot(),
    // On a busy machine, some may have spilled before the status shows them all waiting.
    isOver: ({ entries: [spot], waiting, misplaced }) => spot?.placed === 0 && waiting + misplaced >= 14,
  },
  {
    caption: 'The autoscaler says so, and they spill to on-demand at once. All 20 run again.',
    isOver: (policy) => running(0, 20)(policy) && policy.shortages.length > 0,
  },
  {
    caption: 'Spot is back, and a probe gets a node. Each pod stays until its new one is ready.',
    begin: (cluster) => cluster.restoreSpot(),
    isOver: balancedAt(14, 6),
  },
  {
    caption: 'A scale-down to 10 keeps the split, with no eviction.',
    begin: (cluster) => cluster.scale(10),
    isOver: balancedAt(7, 3),
  },
];

/** A chapter that does not end, perhaps because the viewer has changed the cluster, ends the story early. */
export async function play(cluster: DemoCluster, status: StatusWatch, screen: Screen): Promise<void> {
  try {
    for (const [index, { caption, begin, isOver }] of CHAPTERS.entries()) {
      screen.beginChapter(index + 1, caption);
      await begin?.(cluster);
      const report = await until('this chapter to end', () =>
        status.latest?.policies.some(isOver) ? status.latest : undefined,
      );
      await screen.endChapter(report);
    }
  } catch (error) {
    screen.say('', `The story stops here: ${messageOf(error)}`);
  }
}
