/** What a job does once it has been read. It decides in memory, and returns what to do once that is stored. */
export interface Step {
  /** Ids and retry keys that it needs to know of, if they belong to ended reservations. */
  recall?: readonly string[];
  decide(nowMs: number): AfterCommit | void;
}

/** Given the seq of the newest event. */
export type AfterCommit = (seq: number) => void;

/** Waiting work. It is read only when its turn comes, so that a long queue holds little more than its bytes. */
export interface Job {
  bytes: number;
  read(): Step | undefined;
}

const MOST_BYTES = 64 * 2 ** 20;

/** A bounded first-in, first-out queue. */
export class Inbox {
  #jobs: Job[] = [];
  #taken = 0;
  #bytes = 0;

  constructor(private readonly mostJobs: number) {}

  get size(): number {
    return this.#jobs.length - this.#taken;
  }

  get isFull(): boolean {
    return this.size >= this.mostJobs || this.#bytes >= MOST_BYTES;
  }

  push(job: Job): void {
    this.#jobs.push(job);
    this.#bytes += job.bytes;
  }

  take(most: number): Job[] {
    const jobs = this.#jobs.slice(this.#taken, this.#taken + most);
    this.#taken += jobs.length;
    for (const { bytes } of jobs) this.#bytes -= bytes;
    if (2 * this.#taken >= this.#jobs.length) [this.#jobs, this.#taken] = [this.#jobs.slice(this.#taken), 0];
    return jobs;
  }
}
