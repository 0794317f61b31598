import { stringify } from 'yaml';
import type { ReadOptions } from './options.js';
import { escapeCharacter, type Terminal, terminalOf } from './terminal.js';

export function render<T>(
  format: ReadOptions['output'],
  data: T,
  draw: (terminal: Terminal, data: T) => string[],
): string {
  if (format === 'table') return `${draw(terminalOf(process.stdout), data).join('\n')}\n`;
  const text =
    format === 'json'
      ? `${JSON.stringify(data, null, 2)}\n`
      : stringify(data, { aliasDuplicateObjects: false, lineWidth: 0, version: '1.1' });
  // Both formats quote these control characters but leave them raw, and terminals obey them.
  return text.replace(/[\u007f-\u009f]/g, escapeCharacter);
}

/** Blocks of lines with an empty line between them. Empty blocks are left out. */
export function paragraphs(blocks: readonly (readonly string[])[]): string[] {
  return blocks
    .filter(({ length }) => length > 0)
    .flatMap((block, index) => (index > 0 ? ['', ...block] : block));
}
