/** Tells a kustomization that only gathers files, which can be followed, from one that kustomize has to build. */
import { existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, dirname, isAbsolute, join } from 'node:path';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { z } from 'zod';
import { validate } from '../api/validation.js';
import { yamlDocuments } from '../kube/yaml.js';

/** The fields that can add a workload or a policy, or change its name, labels or spec. */
const EDITS = [
  'commonLabels',
  'components',
  'generators',
  'helmChartInflationGenerator',
  'helmCharts',
  'labels',
  'namePrefix',
  'nameSuffix',
  'namespace',
  'patches',
  'patchesJson6902',
  'patchesStrategicMerge',
  'replacements',
  'replicas',
  'transformers',
  'vars',
];

const paths = z.array(z.string()).nullish();
const kustomizationSchema = z.looseObject({ resources: paths, bases: paths });

export const isKustomization = (file: string): boolean =>
  /^(kustomization\.ya?ml|Kustomization)$/.test(basename(file));

export const howToBuild = (folder: string): string =>
  `pipe the output of kubectl kustomize ${folder} to this command, with - as the path`;

/** The files and folders that it lists, or else why reading them would not give what kustomize builds. */
export async function resourcesOf(file: string): Promise<string[] | string> {
  const folder = dirname(file);
  const [read] = yamlDocuments(legacyHookDecode(await readFile(file)));
  const fields = validate(kustomizationSchema, read?.() ?? {});
  const edits = EDITS.filter((field) => Object.keys(fields[field] ?? {}).length > 0);
  if (edits.length > 0)
    return `sets ${edits.join(', ')}, which only kustomize can apply: ${howToBuild(folder)}`;
  const listed = [...(fields.resources ?? []), ...(fields.bases ?? [])];
  const pathOf = (resource: string): string => (isAbsolute(resource) ? resource : join(folder, resource));
  const remote = listed.find((resource) => !existsSync(pathOf(resource)));
  return remote === undefined
    ? listed.map(pathOf)
    : `lists ${remote}, which is not a local path: ${howToBuild(folder)}`;
}
