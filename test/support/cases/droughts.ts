/** Run on both control planes. */
import type { Test } from 'tap';
import { app, Drought, NO_NODES, selected } from '../drought.js';
import { workload } from '../objects.js';
import { until } from '../until.js';

/** `inspect` is called while spot is short. */
export function droughtCases(t: Test, open, inspect?): void {
  t.test(
    "pods spill on the autoscaler's word, later ones skip the group, and all return behind probes",
    async (t) => {
      const cluster = await open(t, NO_NODES);
      const spec = { rebalance: { retryAfterSeconds: 5 } };
      const drought = await Drought.over(t, cluster, { spec, scanMs: 500, bootMs: 0 });
      const { source } = drought.autoscaler;
      await drought.run(
        app('web', 10),
        selected(workload('StatefulSet', 'db', 3, { spec: { podManagementPolicy: 'Parallel' } })),
      );
      await cluster.expectSplit([8, 5]);

      await drought.reclaim();
      await cluster.expectSplit([0, 13]);
      await drought.untilProbed();
      t.match(
        await drought.condition('AutoscalerRefused'),
        new RegExp(
          `^no node for pods with cpu 1 since 20.* \\(${source} can add none: ".+"\\); the next probe is at 20`,
        ),
      );
      const told = new RegExp(
        `spot is short: no node for pods with cpu 1 for \\w+ \\(${source} can add none: ".+"\\); the next probe is (now|in \\ds)`,
      );
      t.match(await cluster.command('status'), told);
      t.match(await cluster.command('explain', 'db-0'), told);
      const metrics = await cluster.scrape();
      t.match(metrics, /group_available{group="spot"} 0/);
      t.match(metrics, /group_shortage_start_timestamp_seconds{group="spot",source="[a-z-]+"} 1\d{9}\n/);
      t.match(metrics, /group_next_probe_timestamp_seconds{group="spot"} 1\d{9}\n/);
      await inspect?.(t);
      const isAboutSpot = ({ involvedObject }) => involvedObject.name === 'spot';
      await until('an Event', async () =>
        (await cluster.api.in('default').list('Event', { fieldSelector: 'reason=AutoscalerRefused' })).some(
          isAboutSpot,
        ),
      );

      const replaced = cluster.evictions;
      await drought.timeUntilReady({ web: 12, db: 3 }, () => cluster.scale(12));
      await cluster.expectSplit([0, 15]);
      t.equal(cluster.evictions, replaced, 'no further pod is replaced');

      // Counted together, a surge's extra pod could hide the gap.
      const [ofWeb, ofDb] = ['web', 'db'].map((name) => cluster.trackFewestAvailable(0, name));
      await drought.setDry();
      await cluster.expectSplit([8, 4], 'web');
      await cluster.expectSplit([1, 2], 'db');
      t.same([ofWeb(), ofDb()], [12, 2], "only the StatefulSet's pod was ever missing");
      await drought.condition('Available');
      await until('the probes to go', () => drought.liveProbes.length === 0);
      t.ok(drought.mostProbes > 1, 'the room beyond the first node was asked for together');
    },
  );
}
