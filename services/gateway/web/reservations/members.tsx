import { Badge, Popover, Table } from '@mantine/core';
import { type ReactNode, useState } from 'react';
import { Link } from 'wouter';
import type { MemberView, ModelGrantView, ReservationView } from '../../../../libs/model/index.js';
import { nodePath } from '../data/api.js';
import { amounts, bytes } from '../format.js';
import { Facts } from '../parts/text.js';

export const gpuIndexes = ({ gpus }: MemberView): string =>
  gpus
    .map(({ index }) => index)
    .sort((a, b) => a - b)
    .join(', ');

export function endpoint({ address, ports }: MemberView): string {
  if (ports.length === 0) return address;
  return `${address.includes(':') ? `[${address}]` : address}:${ports.join(', ')}`;
}

function vramOf({ gpus }: MemberView): string {
  if (gpus.length === 0) return '–';
  return gpus.every(({ vram }) => vram) ? bytes(gpus.reduce((sum, { vram = 0 }) => sum + vram, 0)) : 'Unknown';
}

export function MemberTable({ members, brief = false }: { members: MemberView[]; brief?: boolean }): ReactNode {
  return (
    <div className="scrolls" tabIndex={0} role="region" aria-label="Members">
      <Table className="members" verticalSpacing={6}>
        <Table.Thead>
          <Table.Tr>
            {['Node', 'Address', 'GPU indexes', 'VRAM', ...(brief ? [] : ['Resources'])].map((name) => (
              <Table.Th key={name}>{name}</Table.Th>
            ))}
          </Table.Tr>
        </Table.Thead>
        <Table.Tbody>
          {members.map((member) => (
            <Table.Tr key={member.node}>
              <Table.Td>
                <Link href={`/${nodePath(member.node)}`}>{member.nodeName}</Link>{' '}
                {member.main && members.length > 1 && <Badge miw="max-content">Main</Badge>}
              </Table.Td>
              <Table.Td>{endpoint(member)}</Table.Td>
              <Table.Td>{gpuIndexes(member) || '–'}</Table.Td>
              <Table.Td>{vramOf(member)}</Table.Td>
              {!brief && <Table.Td>{amounts(member.resources)}</Table.Td>}
            </Table.Tr>
          ))}
        </Table.Tbody>
      </Table>
    </div>
  );
}

export const isOffloaded = (model?: ModelGrantView): model is ModelGrantView =>
  model !== undefined && model.gpuLayers < model.totalLayers;

export function layerFacts({ totalLayers, gpuLayers, offloadedRam }: ModelGrantView): Record<string, ReactNode> {
  if (totalLayers === 0) return {};
  return {
    'CPU layers': totalLayers - gpuLayers,
    'GPU layers': gpuLayers,
    'Offloaded to RAM': offloadedRam > 0 && bytes(offloadedRam),
  };
}

/** Pointing at it shows the details, and pressing it keeps them open. */
function Tag({ name, color, children }: { name: string; color: string; children: ReactNode }): ReactNode {
  const [shown, setShown] = useState<'pointed' | 'pinned'>();
  return (
    <Popover
      opened={shown !== undefined}
      onDismiss={() => setShown(undefined)}
      trapFocus={shown === 'pinned'}
      returnFocus
      position="bottom-start"
      shadow="md"
    >
      <Popover.Target>
        <Badge
          component="button"
          className="tag"
          color={color}
          flex="none"
          onClick={() => setShown(shown === 'pinned' ? undefined : 'pinned')}
          onMouseEnter={() => setShown(shown ?? 'pointed')}
          onMouseLeave={() => setShown(shown === 'pinned' ? shown : undefined)}
        >
          {name}
        </Badge>
      </Popover.Target>
      <Popover.Dropdown className="details">{children}</Popover.Dropdown>
    </Popover>
  );
}

export function OffloadTag({ model }: Pick<ReservationView, 'model'>): ReactNode {
  return (
    isOffloaded(model) && (
      <Tag name="CPU offload" color="orange">
        <Facts facts={layerFacts(model)} />
      </Tag>
    )
  );
}

export function AcrossNodesTag({ members }: Pick<ReservationView, 'members'>): ReactNode {
  return (
    <Tag name="Across nodes" color="cyan">
      <MemberTable members={members} brief />
    </Tag>
  );
}
