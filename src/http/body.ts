/** Reads request bodies as JSON, within limits on each body and on all those in flight together. */
import type { IncomingMessage } from 'node:http';
import { messageOf } from '../kube/errors.js';
import { decodeText } from '../kube/text.js';
import { whyUnsafe } from './json-limits.js';
import { RequestError } from './request-error.js';

interface Upload {
  bytes: number;
  refuse(error: RequestError): void;
}

export class BodyReader {
  private readonly uploads = new Set<Upload>();
  private bytesInFlight = 0;

  constructor(private readonly maxBytes: number) {}

  async read(request: IncomingMessage): Promise<unknown> {
    const text = decodeText(await this.receive(request));
    if (!/\S/.test(text)) throw new RequestError(400, 'the body is empty: send JSON with Pod and NodeNames');
    const unsafe = whyUnsafe(text, this.maxBytes);
    if (unsafe) throw new RequestError(unsafe.status, unsafe.message);
    try {
      return JSON.parse(text);
    } catch (error) {
      throw new RequestError(400, `the body is not valid JSON: ${messageOf(error)}`);
    }
  }

  private receive(request: IncomingMessage): Promise<Buffer> {
    const tooLarge = (): RequestError =>
      new RequestError(413, `the body is larger than ${this.maxBytes / 2 ** 20} MiB (--max-body-mib)`);
    return new Promise((resolve, reject) => {
      if (Number(request.headers['content-length']) > this.maxBytes) return reject(tooLarge());
      let chunks: Buffer[] = [];
      const finish = (): void => {
        if (this.uploads.delete(upload)) this.bytesInFlight -= upload.bytes;
        chunks = [];
      };
      const upload: Upload = {
        bytes: 0,
        refuse(error) {
          reject(error);
          finish();
        },
      };
      this.uploads.add(upload);
      request.on('data', (chunk: Buffer) => {
        if (!this.uploads.has(upload)) return;
        chunks.push(chunk);
        upload.bytes += chunk.length;
        this.bytesInFlight += chunk.length;
        if (upload.bytes > this.maxBytes) upload.refuse(tooLarge());
        else if (this.bytesInFlight > 2 * this.maxBytes) this.refuseLargest();
      });
      request.on('end', () => {
        resolve(Buffer.concat(chunks));
        finish();
      });
      request.on('error', () => upload.refuse(new RequestError(400, 'the body was cut short')));
    });
  }

  /** The scheduler's requests are small, so they are the last to be refused. */
  private refuseLargest(): void {
    const largest = [...this.uploads].reduce((a, b) => (b.bytes > a.bytes ? b : a));
    largest.refuse(new RequestError(503, 'too many large requests are in flight'));
  }
}
