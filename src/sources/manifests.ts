/** Reads Kubernetes objects from YAML and JSON files, folders and standard input. */
import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { z } from 'zod';
import { messageOf } from '../kube/errors.js';
import { compareText } from '../kube/text.js';
import { yamlDocuments } from '../kube/yaml.js';
import { howToBuild, isKustomization, resourcesOf } from './kustomization.js';

export interface Manifest {
  /** Such as `shop.yaml, document 2, item 5`. */
  where: string;
  apiVersion: string;
  kind: string;
  object: Record<string, unknown>;
}

export interface Manifests {
  manifests: Manifest[];
  /** One line for each file or document that could not be read. */
  faults: string[];
  /** One line for each kustomization that could not be followed. */
  unbuilt: string[];
}

const headSchema = z.looseObject({ apiVersion: z.string().min(1), kind: z.string().min(1) });
// Real manifests nest about twenty levels. The limit keeps recursive readers off the end of the stack.
const DEEPEST = 100;

function isTooDeep(value: unknown, depth = 0): boolean {
  if (typeof value !== 'object' || value === null) return false;
  return depth > DEEPEST || Object.values(value).some((child) => isTooDeep(child, depth + 1));
}

function collect(value: unknown, where: string, into: Manifests, implied?: Partial<Manifest>): void {
  if (value === null) return;
  if (Array.isArray(value)) {
    return value.forEach((item, index) => collect(item, `${where}, item ${index + 1}`, into, implied));
  }
  const object = headSchema.safeParse(typeof value === 'object' ? { ...implied, ...value } : value).data;
  if (!object)
    return void into.faults.push(`${where}: not a Kubernetes object (it needs apiVersion and kind)`);
  const { apiVersion, kind, items } = object;
  if (kind.endsWith('List') && (Array.isArray(items) || items === null)) {
    // The items of a typed list, as the API server sends it, do not repeat their kind.
    return collect(items, where, into, { apiVersion, kind: kind.slice(0, -'List'.length) });
  }
  into.manifests.push({ where, apiVersion, kind, object });
}

/** Adds the objects in one file's text to `into`. */
export function parseManifests(text: string, file: string, into: Manifests): void {
  const add = (where: string, read: () => unknown): void => {
    try {
      const value = read();
      if (isTooDeep(value)) throw new Error(`nested more than ${DEEPEST} levels deep`);
      collect(value, where, into);
    } catch (error) {
      into.faults.push(`${where}: ${messageOf(error)}`);
    }
  };
  try {
    // A large dump parses a hundred times faster as JSON. Whatever is not JSON gets the YAML parser's verdict.
    const value: unknown = JSON.parse(text);
    return add(file, () => value);
  } catch {
    yamlDocuments(text).forEach((read, index) => add(`${file}, document ${index + 1}`, read));
  }
}

/** A fault that already names its file. */
class PathError extends Error {}

function faultAt(path: string, error: unknown): PathError {
  if (error instanceof PathError) return error;
  const why = messageOf(error).replace(/^E[A-Z]+: /, '');
  return new PathError(`${path}: ${why.replace(`, stat '${path}'`, '')}`);
}

/** The paths that a folder or a kustomization leads to. */
async function childrenOf(path: string, isFolder: boolean, into: Manifests): Promise<string[]> {
  if (!isFolder) {
    const listed = await resourcesOf(path);
    if (typeof listed !== 'string') return listed;
    into.unbuilt.push(`${path}: ${listed}`);
    return [];
  }
  const children: string[] = [];
  for (const name of (await readdir(path)).sort(compareText)) {
    // Kustomize's and Helm's settings lie among manifests, but are not objects of a cluster.
    if (/^(\.|(kustomizeconfig|Chart|values)\.ya?ml$)/.test(name)) continue;
    const child = join(path, name);
    if (/\.(ya?ml|json)$/i.test(name) || isKustomization(name) || (await stat(child)).isDirectory())
      children.push(child);
  }
  // What a kustomization lists comes last, so that it replaces a stale copy beside it.
  return children.sort((a, b) => Number(isKustomization(a)) - Number(isKustomization(b)));
}

/** Kustomizations are among them. */
async function filesIn(path: string, visited: Set<string>, into: Manifests): Promise<string[]> {
  try {
    const isFolder = path !== '-' && (await stat(path)).isDirectory();
    if (!isFolder && !isKustomization(path)) return [path];
    const real = await realpath(path);
    if (visited.has(real)) return [];
    visited.add(real);
    const files = isFolder ? [] : [path];
    for (const child of await childrenOf(path, isFolder, into))
      files.push(...(await filesIn(child, visited, into)));
    // A file that is both found and listed is read once, in its last place.
    return [...new Set(files.reverse())].reverse();
  } catch (error) {
    throw faultAt(path, error);
  }
}

async function readPath(path: string, into: Manifests): Promise<void> {
  const files = await filesIn(path, new Set(), into);
  if (files.length === 0) throw new Error('holds no .yaml, .yml or .json file');
  const faultsBefore = into.faults.length;
  for (const file of files.filter((file) => !isKustomization(file))) {
    const bytes = await (file === '-' ? buffer(process.stdin) : readFile(file));
    parseManifests(legacyHookDecode(bytes), file === '-' ? 'standard input' : file, into);
  }
  const kustomization = files.findLast(isKustomization);
  if (kustomization && into.faults.length > faultsBefore)
    into.faults.push(`if those files are for kustomize, ${howToBuild(dirname(kustomization))}`);
}

/** `-` stands for standard input. Folders are searched, at any depth, for .yaml, .yml and .json files. */
export async function readManifests(paths: readonly string[]): Promise<Manifests> {
  const result: Manifests = { manifests: [], faults: [], unbuilt: [] };
  for (const path of paths)
    await readPath(path, result).catch((error: unknown) => result.faults.push(faultAt(path, error).message));
  return result;
}
