import { type DrainView, type NodeView, plural } from '../../libs/model/index.js';
import { listing, paragraphs } from '../layout.js';
import { safe } from '../output.js';
import { inLocalTime, localTime } from '../time-zone.js';

type Entries = DrainView['reservations'];

export interface DrainOutcome {
  dryRun?: boolean;
  at?: string;
  wait?: boolean;
}

export function describeMaintenance({ maintenance }: NodeView): string | undefined {
  if (!maintenance) return undefined;
  const { from, until, reason } = maintenance;
  const end = until ? `to ${localTime(until)}` : 'until it is uncordoned';
  return `from ${localTime(from)} ${end}${reason ? ` (${reason})` : ''}`;
}

export function renderDrain({ node, reservations }: DrainView, outcome: DrainOutcome): string {
  const holders = reservations.filter(({ isBooking }) => !isBooking);
  const bookings = reservations.filter(({ isBooking }) => isBooking);
  const entries = listing(
    holders,
    {
      ID: ({ id }) => id,
      NAME: ({ name }) => name,
      PRINCIPAL: ({ principal }) => principal,
      ...(outcome.dryRun && {
        'WOULD FIT ON': ({ movesTo }) => movesTo.join(', '),
        PROBLEM: ({ problem }) => inLocalTime(problem),
      }),
    },
    { prose: 'PROBLEM' },
  );
  return paragraphs(safe(summaryOf(node, holders, outcome)), entries, renderBookings(bookings, outcome));
}

function summaryOf(node: NodeView, holders: Entries, { dryRun, at, wait }: DrainOutcome): string {
  const holds = plural(holders.length, 'reservation');
  const stuck = `of which ${holders.filter(({ problem }) => problem).length} would not fit elsewhere`;
  if (dryRun && at) return `A dry run: ${node.name} holds ${holds} that would not end in time, ${stuck}.`;
  if (dryRun) return `A dry run: ${node.name} holds ${holds}, ${stuck}.`;
  if (!at || wait || !node.maintenance) return `${node.name} is ${node.state}, and holds ${holds}.`;
  const inTheWay = holders.length > 0 ? `${holds} will be stopped by then.` : 'No holder is in the way.';
  return `${node.name} has maintenance ${describeMaintenance(node)}. ${inTheWay}`;
}

function renderBookings(bookings: Entries, { dryRun }: DrainOutcome): string {
  if (bookings.length === 0) return '';
  const stuck = bookings.filter(({ problem }) => problem).length;
  const summary = `In the way: ${plural(bookings.length, 'booking')}, of which ${stuck} cannot move.`;
  const entries = listing(
    bookings,
    {
      BOOKING: ({ id }) => id,
      NAME: ({ name }) => name,
      PRINCIPAL: ({ principal }) => principal,
      [dryRun ? 'WOULD MOVE TO' : 'MOVED TO']: ({ movesTo }: Entries[number]) => movesTo.join(', '),
      PROBLEM: ({ problem }) => inLocalTime(problem),
    },
    { prose: 'PROBLEM' },
  );
  return paragraphs(summary, entries);
}
