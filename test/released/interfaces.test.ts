// Each file in test/fixtures/released lists what one release offered. Only that release's own build may write it.
// To record a new release: RECORD_RELEASE=1 npx tap test/released/interfaces.test.ts
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import t from 'tap';
import { listInterfaces } from './interfaces.js';

const FOLDER = 'test/fixtures/released';
// A new route is added here. One that is taken out of this list counts as gone.
const ROUTES = [
  ...['filter', 'prioritize', 'preempt'].flatMap((verb) => [`POST /${verb}`, `POST /schedule/${verb}`]),
  ...['POST /filter?dryRun=true', 'POST /filter?dryRun=All', 'POST /filter?dryRun=false'],
  ...['GET /healthz', 'GET /readyz', 'GET /metrics'],
];
// Each of these is in the changelog.
const REMOVED = /^NodeGroup \.status\.probe\b/;
const readJson = (file) => JSON.parse(readFileSync(file, 'utf8'));

t.test('every name that a release offered is still there', async (t) => {
  const present = await listInterfaces(t, ROUTES);
  if (process.env.RECORD_RELEASE) {
    const file = `${FOLDER}/${readJson('package.json').version}.json`;
    writeFileSync(file, `${JSON.stringify(present, null, 1)}\n`, { flag: 'wx' });
  }

  const releases = readdirSync(FOLDER);
  t.has(releases, ['0.1.0.json', '0.2.0.json', '0.3.0.json', '0.4.0.json']);
  for (const release of releases) {
    for (const [kind, names] of Object.entries(readJson(`${FOLDER}/${release}`))) {
      const gone = names.filter((name) => !present[kind].includes(name) && !REMOVED.test(name));
      t.strictSame(gone, [], `none of the ${kind} in ${release} has gone`);
    }
  }
});
