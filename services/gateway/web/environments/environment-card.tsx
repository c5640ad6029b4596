import { Badge } from '@mantine/core';
import type { ReactNode } from 'react';
import { Link } from 'wouter';
import type { EnvironmentView, ResourceUseView } from '../../../../libs/model/index.js';
import { amount, inOrder, number, pairs } from '../format.js';
import { Panel } from '../parts/layout.js';
import { Meter } from '../parts/meter.js';
import { Facts } from '../parts/text.js';

const ALWAYS_SHOWN = ['gpu', 'cpu', 'ram'];
const PRICE_UNITS = new Map(Object.entries({ cpu: 'core', ram: 'GiB RAM', disk: 'GiB disk', gpu: 'GPU' }));

function Uses({ resources }: { resources: Record<string, ResourceUseView> }): ReactNode {
  const shown = inOrder(resources).filter(
    ([id, { limited, inUse, total }]) =>
      limited || (inUse > 0 && id !== 'ports') || (total > 0 && ALWAYS_SHOWN.includes(id)),
  );
  return (
    <div className="meters">
      {shown.map(([id, { inUse, total, limited, guaranteed, available, overBy }]) => {
        const notes = [
          limited ? 'Ceiling' : 'No ceiling',
          guaranteed !== undefined && `${amount(id, guaranteed)} guaranteed`,
          !overBy && `${amount(id, available)} available`,
        ];
        const note = (
          <>
            {notes.filter(Boolean).join(' · ')} {overBy && <span className="bad">· over by {amount(id, overBy)}</span>}
          </>
        );
        return <Meter key={id} id={id} used={inUse} total={total} mark={guaranteed} note={note} />;
      })}
    </div>
  );
}

const running = (now: number, most?: number): string =>
  `${number(now)}${most === undefined ? '' : ` of ${number(most)}`} running`;

export function EnvironmentCard({ environment }: { environment: EnvironmentView }): ReactNode {
  const { id, queued, resources, free, definition } = environment;
  const { description, closed, maxJobs, maxJobDuration, nodes, access, weight, prices = {} } = definition;
  const href = `/reservations?environment=${encodeURIComponent(id)}`;
  return (
    <Panel
      title={id}
      tools={
        <>
          {closed && <Badge color="red">Closed</Badge>}
          {queued > 0 && (
            <Badge color="yellow" className="tag" component={Link} href={`${href}&show=queued`}>
              {number(queued)} queued
            </Badge>
          )}
          <Badge className="tag" component={Link} href={href}>
            {running(environment.running, maxJobs)}
          </Badge>
        </>
      }
    >
      {description && <small className="dim anywhere">{description}</small>}
      <Uses resources={resources} />
      {free && (
        <div className="tier" role="group" aria-label="Free tier">
          <span className="spread">
            <strong>Free tier</strong>
            <small className="dim">
              {running(free.running, free.maxJobs)}
              {definition.free?.maxJobDuration && ` · ${definition.free.maxJobDuration} at most`}
            </small>
          </span>
          <Uses resources={free.resources} />
        </div>
      )}
      <Facts
        facts={{
          Nodes: [...pairs(nodes?.labels ?? {}), ...(nodes?.names ?? [])].join(', '),
          Access: access?.join(', '),
          'Longest job': maxJobDuration,
          Weight: weight,
          'Per hour': inOrder(prices)
            .map(([resource, price]) => `${price} per ${PRICE_UNITS.get(resource) ?? resource}`)
            .join(', '),
        }}
      />
    </Panel>
  );
}
