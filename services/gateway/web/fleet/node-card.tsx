import { Badge } from '@mantine/core';
import { X } from 'lucide-react';
import { memo, type ReactNode } from 'react';
import { Link } from 'wouter';
import type { GpuView, NodeState, NodeView } from '../../../../libs/model/index.js';
import { nodePath } from '../data/api.js';
import { amount, count, words } from '../format.js';
import { Bar } from '../parts/meter.js';
import { describeGpu, gpuModels, isFaulty, isIdle, LAYERS, layersOf } from './gpu-use.js';

const STATE_COLORS: Record<NodeState, string> = {
  online: 'teal',
  pending: 'blue',
  cordoned: 'orange',
  draining: 'orange',
  unreachable: 'red',
  offline: 'red',
};

export function NodeStateBadge({ state }: { state: NodeState }): ReactNode {
  return (
    <Badge color={STATE_COLORS[state]} flex="none">
      {words(state)}
    </Badge>
  );
}

function GpuCell({ node, gpu }: { node: NodeView; gpu: GpuView }): ReactNode {
  const layers = layersOf(node, gpu);
  const text = describeGpu(gpu);
  return (
    <span className="gpu" role="img" aria-label={text} title={text} data-idle={isIdle(gpu)} data-faulty={isFaulty(gpu)}>
      {LAYERS.map(
        (kind) => layers[kind] > 0 && <i key={kind} data-kind={kind} style={{ height: `${100 * layers[kind]}%` }} />,
      )}
      {isFaulty(gpu) && <X size={16} />}
    </span>
  );
}

export const NodeCard = memo(function NodeCard({ node }: { node: NodeView }): ReactNode {
  const idle = node.gpus.filter(isIdle).length;
  return (
    <Link href={`/${nodePath(node.id)}`} className="panel node-card" data-state={node.state}>
      <span className="spread">
        <strong className="cut" title={node.name}>
          {node.name}
        </strong>
        {idle > 0 && (
          <Badge color="yellow" flex="none" ml="auto">
            {idle} idle
          </Badge>
        )}
        <NodeStateBadge state={node.state} />
      </span>
      <small className="spread dim">
        <span className="cut">{gpuModels(node)}</span>
        <span className="figure">{count(node.reservations, 'holder')}</span>
      </small>
      <span className="gpus">
        {node.gpus.map((gpu) => (
          <GpuCell key={gpu.id} node={node} gpu={gpu} />
        ))}
      </span>
      <span className="pools">
        {(['cpu', 'ram'] as const).map((id) => {
          const { booked = 0, total = 0 } = node.resources[id] ?? {};
          return (
            <small key={id}>
              <span className="cut dim">
                {id.toUpperCase()} {amount(id, booked).replace(/^0 B$/, '0')} / {amount(id, total)}
              </span>
              <Bar segments={{ booked }} total={total} />
            </small>
          );
        })}
      </span>
    </Link>
  );
});
