import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import t from 'tap';
import { stringify } from 'yaml';
import { loadFiles } from '../../src/cli/load.js';
import { deployment, policy } from '../support/objects.js';
import { cli, scratch } from '../support/processes.js';

const PATCH = {
  apiVersion: 'apps/v1',
  kind: 'Deployment',
  metadata: { name: 'web' },
  spec: { replicas: 20 },
};
const BASE = {
  'base/kustomization.yaml': { resources: ['deployment.yaml', 'policy.yaml'] },
  'base/deployment.yaml': deployment('web', 10),
  'base/policy.yaml': policy('web'),
};

/** Writes the files over `BASE`. */
function write(files) {
  const folder = scratch();
  for (const [name, content] of Object.entries({ ...BASE, ...files })) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), typeof content === 'string' ? content : stringify(content));
  }
  return folder;
}

function load(files, paths = ['.']) {
  const folder = write(files);
  return loadFiles(paths.map((path) => join(folder, path)));
}

t.test('a kustomization that only gathers files is followed', async (t) => {
  const cases = {
    "kustomize's settings, and edits that change no count": [
      {
        'base/kustomization.yaml': { images: [{ name: 'app', newTag: '2' }], patches: [], namespace: null },
        'base/kustomizeconfig.yaml': { nameReference: [{ kind: 'Service' }] },
      },
    ],
    'a base outside the folder': [{ 'prod/kustomization.yml': { resources: ['../base', '.'] } }, ['prod']],
    'the file by itself': [{}, ['base/kustomization.yaml']],
    'a stale copy that is not listed': [{ 'base/old.yaml': deployment('web', 3) }],
    "Flux's kind of the same name": [
      { 'kustomization.yaml': { kind: 'Kustomization', spec: { patches: [1] } } },
    ],
  };
  for (const [name, [files, paths]] of Object.entries(cases)) {
    const counts = load(files, paths).then(({ workloads, policies }) => ({
      replicas: workloads.named('default', { ...PATCH, name: 'web' })?.replicas,
      policies: policies.size,
    }));
    await t.resolveMatch(counts, { replicas: 10, policies: 1 }, name);
  }
});

t.test('what only kustomize can build is refused in one line that says how', async (t) => {
  const edits = {
    patches: [{ path: 'patch.yaml' }],
    replicas: [{ name: 'web', count: 20 }],
    namespace: 'shop',
    namePrefix: 'prod-',
    components: ['../spot'],
  };
  for (const [field, value] of Object.entries(edits)) {
    const files = {
      'prod/Kustomization': { resources: ['../base'], [field]: value },
      'prod/patch.yaml': [{ op: 'replace', path: '/spec/replicas', value: 20 }],
    };
    const message = new RegExp(`^\\S+/prod/Kustomization: sets ${field}.* kubectl kustomize \\S+/prod .*$`);
    await t.rejects(load(files), { message }, field);
  }
  await t.rejects(load({ 'kustomization.yaml': { resources: ['https://git.test/base'] } }), {
    message: /lists https:\/\/git.test\/base, which is not a local path.* kubectl kustomize/,
  });
  await t.rejects(load({ 'base/settings.json': '{"debug": true}' }), {
    message: /settings.json: not a Kubernetes object.*\n.* kubectl kustomize \S+\/base /,
  });
  await t.rejects(load({ 'kustomization.yaml': 'resources: [' }), { message: /kustomization.yaml: line 1/ });
});

t.test('a patch is not taken for the whole workload, in either order', async (t) => {
  const message = /\(Deployment\): spec.selector is in only one .* kubectl kustomize/;
  for (const name of ['a-patch.yaml', 'patch.yaml'])
    await t.rejects(load({ [name]: PATCH }), { message }, name);
});

t.test(
  'plan still checks the policies of such a folder, with a warning, unless it is to count pods',
  async (t) => {
    const folder = write({ 'kustomization.yaml': { resources: ['base'], namespace: 'shop' } });
    t.match(await cli(['plan', folder]), {
      code: 0,
      stdout: /^10 +7 +3$/m,
      stderr: /^warning: .* kubectl kustomize/,
    });
    t.match(await cli(['plan', folder, '--from', 'examples/cluster']), {
      code: 1,
      stderr: /^error: .* kubectl kustomize/,
    });
  },
);
