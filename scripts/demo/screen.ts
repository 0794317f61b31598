/** On a terminal, one picture of the status is redrawn below the text. Elsewhere, each chapter gets its own. */
import { setTimeout as sleep } from 'node:timers/promises';
import { drawStatus } from '../../src/cli/status-table.js';
import { terminalOf } from '../../src/cli/terminal.js';
import type { StatusReport } from '../../src/reports/status-report.js';

const READING_MS = 3000;
// A line that wrapped would take more rows than the next redraw erases.
const [WRAP_OFF, WRAP_ON] = ['\x1b[?7l', '\x1b[?7h'];

const textOf = (lines: readonly string[]): string => lines.map((line) => `${line}\n`).join('');

export class Screen {
  private readonly isLive: boolean;
  /** The lines that are redrawn. */
  private picture: string[] = [];

  constructor(private readonly stream: NodeJS.WriteStream) {
    this.isLive = stream.isTTY && process.env.TERM !== 'dumb';
  }

  /** These lines stay. */
  say(...lines: string[]): void {
    this.write(lines, this.picture);
  }

  beginChapter(number: number, caption: string): void {
    this.say(...(this.isLive && number > 1 ? [] : ['']), `${number}. ${caption}`);
  }

  follow(report: StatusReport): void {
    // The cursor cannot go back to a row that has scrolled away.
    if (this.isLive) this.write([], this.draw(report).slice(0, (this.stream.rows || Infinity) - 1));
  }

  async endChapter(report: StatusReport): Promise<void> {
    if (this.isLive) await sleep(READING_MS);
    else this.say(...this.draw(report));
  }

  private draw(report: StatusReport): string[] {
    return ['', ...drawStatus(terminalOf(this.stream), report, { withTotal: false, onlyProblems: false })];
  }

  private write(lines: readonly string[], picture: string[]): void {
    const erase = this.picture.length > 0 ? `\r\x1b[${this.picture.length}A\x1b[J` : '';
    const drawn = picture.length > 0 ? WRAP_OFF + textOf(picture) + WRAP_ON : '';
    this.stream.write(erase + textOf(lines) + drawn);
    this.picture = picture;
  }
}
