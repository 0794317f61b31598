import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { deployment, merge, policy, selecting } from '../support/objects.js';
import { scratch, serve } from '../support/processes.js';

const [POLICIES, ENTRIES, GROUPS_IN_ENTRY] = [100, 10, 20];
const HEAP_MIB = 96;
const names = (length, prefix) => Array.from({ length }, (_, i) => `${prefix}-${i}`);
const LONG = 'x'.repeat(240);

t.test('a scrape may be larger than the heap', async (t) => {
  const staticWeightList = names(ENTRIES, LONG).map((entry) => ({
    nodeGroupNames: names(GROUPS_IN_ENTRY, entry),
    weight: 1,
  }));
  const items = names(POLICIES, LONG).flatMap((name, index) =>
    [
      deployment(name, 1),
      policy(name, {}, { ...selecting('Deployment', name), placement: { staticWeightList } }),
    ].map((object) => merge(object, { metadata: { namespace: `team-${index}` } })),
  );
  const file = join(scratch(), 'policies.json');
  writeFileSync(file, JSON.stringify({ apiVersion: 'v1', kind: 'List', items }));
  const served = await serve(['--from', file], { env: { NODE_OPTIONS: `--max-old-space-size=${HEAP_MIB}` } });
  t.teardown(() => served.process.stop());

  const text = await (await fetch(`${served.url}/metrics`)).text();
  t.ok(text.length > HEAP_MIB * 2 ** 20);
  const lines = text.split('\n').filter((line) => line.includes('kube_apportion_usage_planned_pods'));
  const expected = POLICIES * ENTRIES * GROUPS_IN_ENTRY + 2;
  t.same([lines.length, new Set(lines).size], [expected, expected], 'one heading, and each series once');
});
