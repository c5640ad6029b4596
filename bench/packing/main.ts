// The packing experiment of "Beware of Fragmentation" (USENIX ATC 2023), on the real engine. See docs/packing.md.
import { Command, InvalidArgumentError, Option } from 'commander';
import { messageOf } from '../../libs/model/index.js';
import { findTrace, PUBLISHED, runExperiment } from './experiment.js';
import { formatReport, meanLeadOverFgd } from './report.js';
import { type Method, METHODS } from './trial.js';

const MOST_SEEDS = 1000;

interface Options {
  data?: string;
  mixes: string[];
  methods: Method[];
  seeds: number;
  json?: boolean;
}

function parseSeeds(text: string): number {
  if (/^[1-9]\d*$/.test(text) && Number(text) <= MOST_SEEDS) return Number(text);
  throw new InvalidArgumentError(`It must be a whole number from 1 to ${MOST_SEEDS}.`);
}

function run({ data, mixes, methods, seeds, json }: Options): void {
  if (!data) throw new Error('Give the folder of the trace with --data or BERTH_TEST_DATA; see docs/packing.md.');
  const plan = { folder: findTrace(data), mixes, methods, seeds };
  const results = runExperiment(plan, (mix, method) => console.error(`Running ${method} on ${mix}`));
  const figures = { seeds, mixes: results, meanLeadOverFgd: meanLeadOverFgd(results) };
  console.log(json ? JSON.stringify(figures, undefined, 2) : formatReport(results, methods, seeds));
}

const program = new Command('npm run bench:packing --')
  .description('Offers a fleet 130% of its GPU capacity, and measures how much of it each method allocates.')
  .addOption(new Option('--data <folder>', 'where the Alibaba trace is').env('BERTH_TEST_DATA'))
  .option('--mixes <names...>', 'NAME of openb_pod_list_NAME.csv, or the path of a .csv', [...PUBLISHED.keys()])
  .addOption(new Option('--methods <names...>', 'what to compare').choices(METHODS).default(METHODS))
  .option('--seeds <count>', 'run the seeds from 1 to this', parseSeeds, 10)
  .option('--json', 'print the figures as JSON');

try {
  run(program.parse().opts<Options>());
} catch (error) {
  program.error(`error: ${messageOf(error)}`);
}
