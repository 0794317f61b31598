import { readdirSync, readFileSync } from 'node:fs';
import t from 'tap';
import { parse } from 'yaml';
import { crdFiles, FOLDER } from '../../scripts/crds/definitions.js';

const stored = new Map(readdirSync(FOLDER).map((name) => [name, readFileSync(`${FOLDER}/${name}`, 'utf8')]));
const schemaOf = (name) => parse(stored.get(name)).spec.versions[0].schema.openAPIV3Schema;

t.test('the CRDs are those of the schemas; if not, run: npm run crds', async (t) => {
  t.strictSame(Object.fromEntries(stored), Object.fromEntries(crdFiles()));
});

t.test('every field is described', async (t) => {
  const undescribed = (schema) =>
    Object.entries((schema.items ?? schema).properties ?? {}).flatMap(([name, field]) => [
      ...(field.description ? [] : [name]),
      ...undescribed(field),
    ]);
  for (const name of stored.keys()) t.same(undescribed(schemaOf(name)), ['apiVersion', 'kind', 'metadata']);
});

t.test("a cluster policy's CRD has all of a policy's fields and rules", async (t) => {
  const [own, clusterWide] = ['propagationpolicies.yaml', 'clusterpropagationpolicies.yaml'].map(schemaOf);
  t.hasStrict(clusterWide.properties.spec.properties, own.properties.spec.properties);
  t.hasStrict(clusterWide.properties.status, own.properties.status);
});
