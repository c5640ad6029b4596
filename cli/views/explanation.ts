import {
  type ErrorView,
  type ExplanationView,
  type NodeVerdictView,
  plural,
  type ReservationView,
} from '../../libs/model/index.js';
import { amounts, decimal, facts, paragraphs, prose, table } from '../layout.js';
import { safe } from '../output.js';
import { inLocalTime, localTime } from '../time-zone.js';
import { renderGrant } from './reservation.js';

export function renderExplanation({ grant, raised = {}, error, nodes, omittedNodes }: ExplanationView): string {
  const terms = grant && {
    environment: grant.environment,
    'raised to': amounts(raised),
    'price per hour': decimal(grant.pricePerHour, 6),
  };
  return paragraphs(
    grant && `${describeFit(grant)} Nothing was reserved.`,
    terms && facts(terms),
    grant && renderGrant(grant),
    error && prose(safe(`${error.code}: ${inLocalTime(error.message)}`)),
    error && prose(countedReasons(error)),
    nodes.length > 0 && renderVerdicts(nodes),
    omittedNodes > 0 && `And ${plural(omittedNodes, 'more node')} that cannot take it.`,
  );
}

function describeFit({ booking }: ReservationView): string {
  return booking ? `It can be booked from ${localTime(booking.start)} to ${localTime(booking.end)}.` : 'It fits now.';
}

export function countedReasons({ reasons = [] }: ErrorView): string {
  const counts = reasons.map(({ reason, nodes }) => `${reason} (${plural(nodes, 'node')})`);
  return counts.length > 0 ? `Ruled out by: ${counts.join(', ')}.` : '';
}

function renderVerdicts(nodes: NodeVerdictView[]): string {
  const rows = nodes.flatMap(({ name, reasons }) =>
    reasons.map(({ reason, permanent, message }) => [
      name,
      reason,
      permanent ? 'never' : 'not now',
      inLocalTime(message),
    ]),
  );
  return table(['NODE', 'REASON', 'WHEN', 'DETAIL'], rows, { prose: 'DETAIL' });
}
