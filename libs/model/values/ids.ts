// An id is a letter for its kind, the counter in base 36, and three letters that follow from the counter. The first
// release made ids without those letters.
const COUNTER_DIGITS = 10;
/** Without vowels no ending is a word, so none can be mistaken for a name. */
const LETTERS = 'bcdfghjklmnpqrstvwxz';
const ENDINGS = LETTERS.length ** 3;
/** This step goes through every ending, and changes all three letters each time. */
const ENDING_STEP = 2731;
const AFTER_KIND = `[0-9a-z]{${COUNTER_DIGITS}}([${LETTERS}]{3})?$`;
const JOB_ID = new RegExp(`^j${AFTER_KIND}`);
const PLAIN_RESERVATION_ID = new RegExp(`^r${AFTER_KIND}`);

/** Counters that follow each other differ in one digit, which is easily missed. The ending sets their ids apart. */
function endingOf(counter: number): string {
  const ending = ((counter % ENDINGS) * ENDING_STEP) % ENDINGS;
  const letter = (place: number): string => LETTERS[Math.floor(ending / LETTERS.length ** place) % LETTERS.length]!;
  return letter(2) + letter(1) + letter(0);
}

/** Ids sort by age, and none is used twice, because the counter only rises. */
export const idFrom = (counter: number): string =>
  `r${counter.toString(36).padStart(COUNTER_DIGITS, '0')}${endingOf(counter)}`;

/** A job's id is made in the same way. */
export const jobIdFrom = (counter: number): string => `j${idFrom(counter).slice(1)}`;

/** Gives the counter from which the id of a reservation, a job or an attempt was made. */
export const counterIn = (id: string): number => parseInt(id.slice(1, 1 + COUNTER_DIGITS), 36) || 0;

export const isJobId = (text: string): boolean => JOB_ID.test(text);

/** Says whether this is the id of a reservation that was asked for by itself, and is no attempt of a job. */
export const isPlainReservationId = (text: string): boolean => PLAIN_RESERVATION_ID.test(text);

/** Says whether an id may be shortened to this text, which is its start or its end. */
const mayBeShortId = (text: string): boolean => /^[0-9a-z]{3,13}$/.test(text);

/** Gives up to `most` of the ids for which `short` can stand. An attempt goes by JOB:INDEX, and is never among them. */
export function idsShortenedTo(short: string, ids: Iterable<string>, most: number): string[] {
  if (!mayBeShortId(short)) return [];
  const found = [];
  for (const id of ids) {
    const matches = (id.startsWith(short) || id.endsWith(short)) && !id.includes('-');
    if (matches && found.push(id) === most) break;
  }
  return found;
}
