/**
 * Reads a whole collection page by page, and each page as it arrives, so that no request waits long behind it.
 * Holding whole pages would double the CPU time of a large list, since V8 collects its heap for every few of them.
 */
import type { IncomingMessage } from 'node:http';
import { setImmediate as yieldToRequests } from 'node:timers/promises';
import { z } from 'zod';
import type { ApiClient } from './client.js';
import { pathOf, type Resource } from './resource.js';

export interface Source {
  client: ApiClient;
  resource: Resource;
  /** Undefined for all namespaces. */
  namespace?: string;
}

const PAGE_SIZE = '500';
const ITEMS_START = '"items":[';
const BETWEEN_ITEMS = '},{"metadata":{';

const pageSchema = z.object({
  metadata: z.object({ resourceVersion: z.string(), continue: z.string().nullish() }),
  items: z.array(z.unknown()).nullable(),
});

function parseItems(text: string): unknown[] | undefined {
  try {
    return JSON.parse(`[${text}]`) as unknown[];
  } catch {
    return undefined;
  }
}

/**
 * Parses a page a few items at a time. A slice that was cut inside an item is not balanced, so it does not
 * parse, and what is left of the page is then parsed in one piece.
 */
async function readPage(
  response: IncomingMessage,
  onItem: (item: unknown) => void,
): Promise<z.infer<typeof pageSchema>['metadata']> {
  let [head, unread, canCut] = ['', '', true];
  for await (let chunk of response.setEncoding('utf8') as AsyncIterable<string>) {
    if (head) await yieldToRequests();
    else {
      const found = chunk.indexOf(ITEMS_START);
      canCut = found >= 0;
      head = canCut ? chunk.slice(0, found + ITEMS_START.length) : chunk;
      chunk = chunk.slice(head.length);
    }
    const cut: number = canCut ? chunk.lastIndexOf(BETWEEN_ITEMS) : -1;
    const items = cut < 0 ? undefined : parseItems(unread + chunk.slice(0, cut + 1));
    if (cut >= 0 && !items) canCut = false;
    unread = items ? chunk.slice(cut + 2) : unread + chunk;
    items?.forEach((item) => onItem(item));
  }
  const rest = pageSchema.safeParse(JSON.parse(head + unread));
  if (!rest.success) throw new Error('the answer is not a Kubernetes list');
  rest.data.items?.forEach((item) => onItem(item));
  return rest.data.metadata;
}

/** The resource version that the server has reached. Asking for one name spares it from reading the collection. */
export async function latestVersion(
  { client, resource, namespace = 'default' }: Source,
  signal: AbortSignal,
): Promise<string> {
  const query = { limit: '1', fieldSelector: 'metadata.name=kube-apportion' };
  const page = await client.open({ path: pathOf(resource, namespace), query, signal });
  return (await readPage(page, () => undefined)).resourceVersion;
}

/** Passes each object to `onItem`, and returns the resource version of the list. */
export async function list(
  { client, resource, namespace }: Source,
  onItem: (item: unknown) => void,
  signal?: AbortSignal,
): Promise<string> {
  const { fieldSelector, labelSelector } = resource;
  for (let token: string | undefined; ;) {
    const query = { limit: PAGE_SIZE, continue: token, fieldSelector, labelSelector };
    const metadata = await readPage(
      await client.open({ path: pathOf(resource, namespace), query, signal }),
      onItem,
    );
    if (!metadata.continue) return metadata.resourceVersion;
    token = metadata.continue;
  }
}
