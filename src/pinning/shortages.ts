/** Each policy's shortages, in its `status.shortages`. */
import type { Context } from '../leader/context.js';
import { StatusList } from '../leader/status-list.js';

// Status must stay small. A shortage that a restart forgets costs its pods one more wait.
const MOST_STORED = 200;

export class ShortageStore extends StatusList<'shortages'> {
  constructor(context: Context) {
    super(context, 'shortages', MOST_STORED);
  }
}
