import { readFileSync } from 'node:fs';
import t from 'tap';
import { parseManifests, readManifests } from '../../src/sources/manifests.js';

// Each of these is applied in place of karpenter.yaml.
const OTHER_PLATFORMS = /^examples\/autoscaled\/(aks|eks|gke)\.yaml/;

t.test("applying one example after another, or the chart's notes, redefines no node group", async (t) => {
  const files = await readManifests(['examples']);
  const [, notes] = /<<EOF\n([^]*)\nEOF/.exec(
    readFileSync('charts/kube-apportion/templates/NOTES.txt', 'utf8'),
  );
  parseManifests(notes.replaceAll(/^ *\{\{.*/gm, ''), 'NOTES.txt', files);
  const groups = files.manifests.filter(
    ({ kind, where }) => kind === 'NodeGroup' && !OTHER_PLATFORMS.test(where),
  );
  t.match(groups.at(-1).where, 'NOTES.txt');
  for (const { where, object } of groups) {
    const first = groups.find((one) => one.object.metadata.name === object.metadata.name);
    if (first.object !== object) t.strictSame(object.spec, first.object.spec, `${where} and ${first.where}`);
  }
});
