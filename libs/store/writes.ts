import type { Store, Word } from './store.js';

/** Lua's `unpack` fails at 8,000 items. */
const MOST_WORDS = 2000;

/** The Redis commands of one commit. Neighbouring ones of a kind on one key become one. */
export class Writes {
  readonly #commands: Word[][] = [];
  readonly #open = new Map<string, Word[]>();

  constructor(private readonly store: Store) {}

  get isEmpty(): boolean {
    return this.#commands.length === 0;
  }

  /** For commands that take any number of entries. A commit must not name one field of a key twice. */
  add(command: 'HSET' | 'HDEL' | 'ZADD' | 'ZREM', key: string, ...entry: Word[]): void {
    let words = this.#open.get(command + key);
    if (!words || words.length > MOST_WORDS) {
      this.#open.set(command + key, (words = [command, this.store.key(key)]));
      this.#commands.push(words);
    }
    words.push(...entry);
  }

  set(key: string, value: Word, lifeMs?: number): void {
    const words = ['SET', this.store.key(key), value];
    this.#commands.push(lifeMs === undefined ? words : [...words, 'PX', lifeMs]);
  }

  remove(key: string): void {
    this.#commands.push(['UNLINK', this.store.key(key)]);
  }

  appendTo(args: Word[]): Word[] {
    for (const words of this.#commands) args.push(words.length, ...words);
    return args;
  }
}
