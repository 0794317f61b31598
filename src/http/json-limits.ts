/** JSON.parse cannot be interrupted, and `[{},{},...]` grows twentyfold in memory, so bodies are measured first. */
import { RequestError } from './request-error.js';

export interface JsonLimits {
  /** The body limit, from which the limit on values follows. */
  maxBytes: number;
  /** For any one object. */
  mostFields?: number;
}

const DEEPEST = 1000;
// Real objects have a value for every 20 to 30 bytes. A parsed value costs up to 70 bytes of heap.
const BYTES_PER_VALUE = 16;
const SHORTEST_FIELD = '"":0,'.length;

const QUOTE = 0x22;
const COMMA = 0x2c;
const COLON = 0x3a;
const BACKSLASH = 0x5c;
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

function hasFewBrackets(text: string): boolean {
  let count = 0;
  for (const bracket of '[{') {
    for (let at = text.indexOf(bracket); at >= 0; at = text.indexOf(bracket, at + 1)) {
      if (++count > DEEPEST) return false;
    }
  }
  return true;
}

function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let escapes = 0;
    while (text.charCodeAt(end - escapes - 1) === BACKSLASH) escapes++;
    if (escapes % 2 === 0) return end;
  }
  return text.length;
}

/** Throws if the text is unsafe to parse. */
export function checkJsonLimits(text: string, { maxBytes, mostFields = Infinity }: JsonLimits): void {
  const mostValues = Math.floor(maxBytes / BYTES_PER_VALUE);
  // The scheduler's usual request, a pod and a list of names, ends here.
  if (text.length <= Math.min(2 * mostValues, SHORTEST_FIELD * mostFields) && hasFewBrackets(text)) return;
  /** For each object or list around the present one, its fields so far. */
  const outer: number[] = [];
  let fields = 0;
  let values = 0;
  for (let at = 0; at < text.length; at++) {
    const code = text.charCodeAt(at);
    if (code === QUOTE) at = endOfString(text, at);
    else if (code === CLOSE_LIST || code === CLOSE_OBJECT) fields = outer.pop() ?? 0;
    else if (code === COLON && ++fields > mostFields)
      throw new RequestError(413, `an object in the body has more than ${mostFields} fields`);
    else if (code === COMMA || code === OPEN_LIST || code === OPEN_OBJECT) {
      if (code !== COMMA) {
        outer.push(fields);
        fields = 0;
      }
      if (outer.length > DEEPEST)
        throw new RequestError(400, `the body is nested more than ${DEEPEST} levels deep`);
      if (++values > mostValues)
        throw new RequestError(413, `the body holds more than ${mostValues} JSON values`);
    }
  }
}
