import type { LogPageView } from '../../../../libs/model/index.js';

const KEPT_CHARS = 256 * 1024;
// eslint-disable-next-line no-control-regex -- these are what it removes
const TERMINAL_CODES = /\u001b\[[0-?]*[ -/]*[@-~]|[\u0000-\u0008\u000b\u000c\u000e-\u001f\u007f]/g;

export interface Output {
  text: string;
  /** The start is missing: the agent or this page dropped it. */
  cut: boolean;
}

/** Turns pages of a command's bytes into the text that a terminal would leave on its screen. */
export class OutputReader {
  output: Output = { text: '', cut: false };
  readonly #decoders = { stdout: new TextDecoder(), stderr: new TextDecoder() };
  #raw = '';

  add({ chunks, droppedBytes }: LogPageView): Output {
    for (const { stream, data } of chunks) {
      const bytes = Uint8Array.from(atob(data), (char) => char.charCodeAt(0));
      this.#raw += this.#decoders[stream].decode(bytes, { stream: true });
    }
    const cut = this.output.cut || droppedBytes > 0 || this.#raw.length > KEPT_CHARS;
    this.#raw = this.#raw.slice(-KEPT_CHARS);
    // A progress bar redraws its line after a carriage return.
    const lines = this.#raw.split('\n').map((line) => line.split('\r').findLast(Boolean) ?? '');
    return (this.output = { text: lines.join('\n').replace(TERMINAL_CODES, ''), cut });
  }
}
