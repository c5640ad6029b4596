import { startCli } from '../agent/support/cli.js';

const words = (line) => (Array.isArray(line) ? line : line.split(' ').filter(Boolean));

/** The built CLI with these variables. A command line is split at spaces, and further arguments are not.
 * Its terminal is so wide that no table is fitted, unless `env` has COLUMNS. */
export function cliWith(env) {
  const start = (line, ...more) => startCli([...words(line), ...more], { COLUMNS: '10000', ...env });
  const run = (line, ...more) => start(line, ...more).done;
  /** The exit code, and all of stdout as one JSON value. */
  const json = async (line, ...more) => {
    const { code, stdout, stderr } = await run(line, ...more, '--json');
    return { code, value: JSON.parse(stdout), stderr };
  };
  const succeeded = (result) => {
    if (result.code !== 0) throw new Error(`It exited with ${result.code}: ${JSON.stringify(result)}`);
    return result;
  };
  return {
    home: env.BERTH_HOME,
    start,
    run,
    json,
    value: async (...args) => succeeded(await json(...args)).value,
    text: async (...args) => succeeded(await run(...args)).stdout,
  };
}
