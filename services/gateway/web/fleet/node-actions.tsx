import { Loader, TextInput } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import type { ReactNode } from 'react';
import type { DrainView, GpuView, NodeView } from '../../../../libs/model/index.js';
import { call, nodePath } from '../data/api.js';
import { Action } from '../parts/action.js';
import { Problem } from '../parts/states.js';

const post = <T,>(node: NodeView, action: string, body: object = {}): Promise<T> =>
  call(`${nodePath(node.id)}/${action}`, { method: 'POST', body });

const reasonInput = <TextInput name="reason" label="Reason" placeholder="Optional" data-autofocus />;

export function NodeActions({ node }: { node: NodeView }): ReactNode {
  const { name, state } = node;
  if (state === 'pending') {
    return (
      <Action name="Approve" variant="filled" question={`Approve ${name}?`} run={() => post(node, 'approve')}>
        It announced itself as {node.principal}, from {node.address}. Once approved, it gets work.
      </Action>
    );
  }
  // The state of a node that is down does not tell whether it is also cordoned.
  const down = state === 'unreachable' || state === 'offline';
  return (
    <>
      {state !== 'online' && (
        <Action name="Uncordon" question={`Uncordon ${name}?`} run={() => post(node, 'uncordon')}>
          It gets new work again, and any drain ends.
        </Action>
      )}
      {(state === 'online' || down) && (
        <Action name="Cordon" question={`Cordon ${name}?`} run={(values) => post(node, 'cordon', values)}>
          It gets no new work. What it holds stays.
          {reasonInput}
        </Action>
      )}
      <Action
        name="Drain"
        variant="light"
        color="red"
        question={`Drain ${name}?`}
        run={({ reason, deadline }) => post(node, 'drain', { reason, deadline: deadline?.trim() || undefined })}
      >
        It gets no new work, and its holders are told to leave.
        <DrainPreview node={node} />
        {reasonInput}
        <TextInput
          name="deadline"
          label="Deadline"
          description="Work still there by then is ended"
          placeholder="None, or 30m"
        />
      </Action>
    </>
  );
}

function DrainPreview({ node }: { node: NodeView }): ReactNode {
  const { data, error } = useQuery({
    queryKey: ['drain', node.id],
    queryFn: () => post<DrainView>(node, 'drain', { dryRun: true }),
    gcTime: 0,
  });
  if (!data) return error ? <Problem error={error} /> : <Loader size="sm" />;
  if (data.reservations.length === 0) return <span className="dim">It holds nothing now.</span>;
  return (
    <ul className="preview" aria-label="Holders">
      {data.reservations.map(({ id, name, principal, movesTo, problem }) => (
        <li key={id} className="anywhere">
          <strong>{name || id}</strong> ({principal}){' '}
          <span className={problem ? 'bad' : 'dim'}>{problem || `would fit on ${movesTo.join(', ')}`}</span>
        </li>
      ))}
    </ul>
  );
}

export function GpuAction({ node, gpu }: { node: NodeView; gpu: GpuView }): ReactNode {
  const cordoned = gpu.state === 'cordoned';
  const name = cordoned ? 'Uncordon GPU' : 'Cordon GPU';
  return (
    <Action
      name={name}
      size="compact-xs"
      question={`${name} ${gpu.index} of ${node.name}?`}
      run={(values) => post(node, cordoned ? 'uncordon' : 'cordon', { ...values, gpu: gpu.uuid ?? gpu.id })}
    >
      {cordoned ? 'It gets new work again.' : 'It gets no new work. Its holders stay.'}
      {!cordoned && reasonInput}
    </Action>
  );
}
