/** Quotes an argument as a shell would need it, so that its bounds can be seen. */
export const quoted = (word: string): string =>
  /^[\w@%+=:,./{}-]+$/.test(word) && !/\{.*(,|\.\.).*\}/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`;

export const shellLine = (words: readonly string[]): string => words.map(quoted).join(' ');
