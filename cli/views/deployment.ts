import { type DeploymentView, plural } from '../../libs/model/index.js';
import { facts, indented, listing, paragraphs, prose } from '../layout.js';
import { safe } from '../output.js';
import { inLocalTime } from '../time-zone.js';

export const hasTrouble = ({ state, rolledBack }: DeploymentView): boolean =>
  state === 'failing' || Boolean(rolledBack);

export const readyOf = ({ ready, desired }: DeploymentView): string => `${ready}/${desired}`;

export function progressOf(deployment: DeploymentView): string {
  const { name, state, message = '' } = deployment;
  return `${name}: ${state}, ${readyOf(deployment)} ready. ${inLocalTime(message)}`.trim();
}

function describeFailure({ name, failure, rolledBack }: DeploymentView): string | undefined {
  if (!failure) return rolledBack && safe(`${name}: its latest change was taken back. ${rolledBack}`);
  const { reservation, message, count, output } = failure;
  const what = rolledBack ? 'its latest change was taken back' : `${plural(count, 'replica')} in a row failed`;
  const lines = output?.split('\n').map((line) => safe(line.replaceAll('\t', '    ').trimEnd()));
  const lastLines = output ? ` The last lines of ${reservation}:\n${indented(lines!.join('\n'))}` : '';
  return safe(`${name}: ${what}. ${message}`) + lastLines;
}

export function renderDeployments(deployments: DeploymentView[]): string {
  if (deployments.length === 0) return 'There are no deployments. `berth deploy -f FILE` makes one.';
  const rows = listing(deployments, {
    NAME: ({ name }) => name,
    PRINCIPAL: ({ principal }) => principal,
    STATE: ({ state }) => state,
    READY: readyOf,
    'IN FLIGHT': ({ inFlight }) => inFlight,
    URL: ({ url }) => url,
  });
  const notes = deployments.flatMap(({ name, message }) =>
    message ? prose(safe(`${name}: ${inLocalTime(message)}`)) : [],
  );
  return paragraphs(rows, notes.join('\n'), ...deployments.filter(hasTrouble).map(describeFailure));
}

function describeScaling({ min, max, targetInFlight, idleAfter }: DeploymentView['scaling']): string {
  if (min === max) return plural(min, 'replica');
  return `${min} to ${max} replicas, one for every ${targetInFlight} requests in flight, and idle after ${idleAfter}`;
}

export function renderDeployment(deployment: DeploymentView): string {
  const { name, state, url, principal, environment, scaling, inFlight, message, replicas } = deployment;
  const summary = facts({
    name,
    state: `${state}, ${readyOf(deployment)} ready`,
    message: inLocalTime(message),
    url: url ?? 'none, since no proxy runs',
    principal,
    environment,
    scaling: describeScaling(scaling),
    'in flight': inFlight,
  });
  const rows = listing(replicas, {
    REPLICA: ({ reservation }) => reservation,
    STATE: ({ state, outgoing }) => (outgoing && state === 'active' ? 'outgoing' : state),
    PHASE: ({ phase }) => phase,
    NODE: ({ nodeName }) => nodeName,
    ENDPOINT: ({ endpoint }) => endpoint,
  });
  return paragraphs(summary, rows, describeFailure(deployment));
}
