/** Reads Kubernetes objects from YAML and JSON files, folders and standard input. */
import { readdir, readFile, realpath, stat } from 'node:fs/promises';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { legacyHookDecode } from '@exodus/bytes/encoding-lite.js';
import { LineCounter, parseAllDocuments, type Tags } from 'yaml';
import { z } from 'zod';
import { messageOf } from '../kube/errors.js';
import { compareText } from '../kube/text.js';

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
}

const headSchema = z.looseObject({ apiVersion: z.string().min(1), kind: z.string().min(1) });
// Real manifests nest about twenty levels. The limit keeps recursive readers off the end of the stack.
const DEEPEST = 100;
// The parser weighs each use of an anchor by the aliases inside it, so this admits reuse but no bomb.
const MOST_ALIASES = 10_000;

// kubectl reads YAML 1.1, in which a bare `yes` is a boolean and 010 is octal. But keys, dates and `12:30` stay
// text, and floats are read as in YAML 1.2, because the library's 1.1 takes the label value `e2` for one.
const isKept = (tag: Tags[number]): boolean =>
  typeof tag === 'string' || !/float|timestamp|TIME|BIN/.test(`${tag.tag} ${tag.format}`);
const AS_KUBECTL = {
  schema: 'yaml-1.1',
  customTags: (tags: Tags): Tags => [...tags.filter(isKept), 'intOct', 'float', 'floatExp', 'floatNaN'],
  stringKeys: true,
};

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
    const lineCounter = new LineCounter();
    // Files joined by `cat` keep their byte order marks, and old editors end lines with a bare CR.
    const clean = text.replace(/^\uFEFF/gm, '').replace(/\r(?!\n)/g, '\n');
    // kubectl also reads JSON objects one after another, as jq prints them.
    const documents = clean.startsWith('{') ? clean.replace(/\}[ \t]*\r?\n(?=\{)/g, '}\n--- ') : clean;
    const options = { ...AS_KUBECTL, lineCounter, prettyErrors: false, logLevel: 'error' } as const;
    parseAllDocuments(documents, options).forEach((document, index) =>
      add(`${file}, document ${index + 1}`, () => {
        // `stringKeys` objects to an alias as a key, which kubectl accepts.
        const error = document.errors.find(({ code }) => code !== 'NON_STRING_KEY');
        if (error) throw new Error(`line ${lineCounter.linePos(error.pos[0]).line}: ${error.message}`);
        return document.toJS({ maxAliasCount: MOST_ALIASES });
      }),
    );
  }
}

async function filesIn(path: string, visited: Set<string>): Promise<string[]> {
  if (path === '-' || !(await stat(path)).isDirectory()) return [path];
  const real = await realpath(path);
  if (visited.has(real)) return [];
  visited.add(real);
  const files: string[] = [];
  for (const name of (await readdir(path)).sort(compareText)) {
    // Kustomize's and Helm's own files lie among manifests, but are not objects of a cluster.
    if (/^(\.|(kustomization|Chart|values)\.ya?ml$)/.test(name)) continue;
    const child = join(path, name);
    if (/\.(ya?ml|json)$/i.test(name) || (await stat(child)).isDirectory()) {
      files.push(...(await filesIn(child, visited)));
    }
  }
  return files;
}

/** `-` stands for standard input. Folders are searched, at any depth, for .yaml, .yml and .json files. */
export async function readManifests(paths: readonly string[]): Promise<Manifests> {
  const result: Manifests = { manifests: [], faults: [] };
  for (const path of paths) {
    try {
      const files = await filesIn(path, new Set());
      if (files.length === 0) result.faults.push(`${path}: holds no .yaml, .yml or .json file`);
      for (const file of files) {
        const bytes = await (file === '-' ? buffer(process.stdin) : readFile(file));
        parseManifests(legacyHookDecode(bytes), file === '-' ? 'standard input' : file, result);
      }
    } catch (error) {
      const why = messageOf(error).replace(/^E[A-Z]+: /, '');
      result.faults.push(`${path}: ${why.replace(`, stat '${path}'`, '')}`);
    }
  }
  return result;
}
