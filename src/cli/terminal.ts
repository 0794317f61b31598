/** Text for people: safe against escapes in names and messages, aligned, and coloured only where that is welcome. */

const CODES = { bold: 1, dim: 2, red: 31, green: 32, yellow: 33 };

export type Colour = keyof typeof CODES;

/** Text, or runs of text with their colours. */
export type Cell = string | number | readonly (readonly [text: string, colour?: Colour])[];

export interface Terminal {
  colour: boolean;
  width: number;
}

// Messages wrap here even on a wider terminal, and where the output goes to a file or a CI log.
const COLUMNS = 80;
// After a long lead, text runs over rather than standing one word to a line.
const LEAST_ROOM = 30;

export function terminalOf(stream: NodeJS.WriteStream): Terminal {
  const { NO_COLOR, TERM } = process.env;
  return { colour: stream.isTTY && !NO_COLOR && TERM !== 'dumb', width: stream.columns || COLUMNS };
}

export const escapeCharacter = (character: string): string =>
  `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;

/** Spells out control characters and those that reorder text. */
export function printable(text: string): string {
  return text.replace(/[\p{Cc}\p{Bidi_Control}\u2028\u2029]/gu, escapeCharacter);
}

export function paint({ colour: allowed }: Terminal, text: string, colour?: Colour): string {
  return allowed && colour && text ? `\x1b[${CODES[colour]}m${printable(text)}\x1b[0m` : printable(text);
}

/** Columns three spaces apart, as kubectl has them. */
export function table(terminal: Terminal, rows: readonly (readonly Cell[])[]): string[] {
  const cells = rows.map((row) =>
    row.map((cell) => {
      const runs = typeof cell === 'object' ? cell : [[String(cell)] as const];
      return {
        painted: runs.map(([text, colour]) => paint(terminal, text, colour)).join(''),
        length: runs.reduce((length, [text]) => length + printable(text).length, 0),
      };
    }),
  );
  const widths: number[] = [];
  for (const row of cells)
    row.forEach(({ length }, column) => (widths[column] = Math.max(widths[column] ?? 0, length)));
  return cells.map((row) =>
    row
      .map(({ painted, length }, column) => painted + ' '.repeat((widths[column] ?? 0) - length))
      .join('   ')
      .trimEnd(),
  );
}

/** Breaks text between words, indenting later lines as far as `lead` reaches. */
export function wrap(terminal: Terminal, lead: string, text: string, colour?: Colour): string[] {
  const room = Math.max(Math.min(terminal.width, COLUMNS) - lead.length, LEAST_ROOM);
  const lines: string[] = [];
  for (const word of printable(text).split(' ')) {
    const last = lines.at(-1);
    if (last === undefined || last.length + 1 + word.length > room) lines.push(word);
    else lines[lines.length - 1] = `${last} ${word}`;
  }
  return lines.map(
    (line, index) => (index === 0 ? paint(terminal, lead, colour) : ' '.repeat(lead.length)) + line,
  );
}
