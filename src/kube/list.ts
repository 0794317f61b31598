/**
 * Reads a whole collection page by page, and each page in slices. At the benchmark's 150,000 pods, parsing whole
 * pages instead raises the peak at start from 227 to 267 MiB, the time to ready from 15 to 27 s, and the p99 of
 * /filter during a relist from 26 to 57 ms (medians of three rounds, taken in turns).
 */
import { setImmediate as yieldToRequests } from 'node:timers/promises';
import { z } from 'zod';
import { type ApiClient, readBody } from './client.js';
import { pathOf, type Resource } from './resource.js';

export interface Source {
  client: ApiClient;
  resource: Resource;
  /** Undefined for all namespaces. */
  namespace?: string;
}

const PAGE_SIZE = '500';
// About a third of a millisecond of parsing: the longest that a scheduler's request waits behind a list.
const SLICE_BYTES = 48 * 1024;
const ITEMS_START = '"items":[';
const BETWEEN_ITEMS = '},{"metadata":{';

const pageSchema = z.object({
  metadata: z.object({ resourceVersion: z.string(), continue: z.string().nullish() }),
  items: z.array(z.unknown()).nullable(),
});

/**
 * Parses a page a few items at a time. A slice that was cut inside an item is not balanced, so it does not
 * parse, and what is left of the page is then parsed in one piece.
 */
async function readPage(
  page: Buffer,
  onItem: (item: unknown) => void,
): Promise<z.infer<typeof pageSchema>['metadata']> {
  const found = page.indexOf(ITEMS_START);
  const head = found < 0 ? page.length : found + ITEMS_START.length;
  let start = head;
  for (let cut; (cut = page.indexOf(BETWEEN_ITEMS, start + SLICE_BYTES)) >= 0; start = cut + 2) {
    let items: unknown[];
    try {
      items = JSON.parse(`[${page.toString('utf8', start, cut + 1)}]`) as unknown[];
    } catch {
      break;
    }
    items.forEach((item) => onItem(item));
    await yieldToRequests();
  }
  const rest = pageSchema.safeParse(
    JSON.parse(page.toString('utf8', 0, head) + page.toString('utf8', start)),
  );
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
  const page = await readBody(await client.open({ path: pathOf(resource, namespace), query, signal }));
  return (await readPage(page, () => undefined)).resourceVersion;
}

/** Passes each object to `onItem`, and returns the resource version of the list. */
export async function list(
  { client, resource, namespace }: Source,
  onItem: (item: unknown) => void,
  signal?: AbortSignal,
): Promise<string> {
  const fetchPage = async (token?: string): Promise<Buffer> => {
    const { fieldSelector, labelSelector } = resource;
    const query = { limit: PAGE_SIZE, continue: token, fieldSelector, labelSelector };
    return readBody(await client.open({ path: pathOf(resource, namespace), query, signal }));
  };
  for (let page = await fetchPage(); ;) {
    // The token usually comes before the items, so the server can make the next page while we parse this one.
    const earlyToken = /"continue":"([^"\\]+)"/.exec(page.toString('latin1', 0, 2048))?.[1];
    const early = earlyToken ? fetchPage(earlyToken) : undefined;
    early?.catch(() => undefined);
    const metadata = await readPage(page, onItem);
    if (!metadata.continue) return metadata.resourceVersion;
    page = await (early && earlyToken === metadata.continue ? early : fetchPage(metadata.continue));
  }
}
