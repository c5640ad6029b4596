import { Button, Checkbox, Code, NativeSelect, SegmentedControl, TextInput } from '@mantine/core';
import { useQuery } from '@tanstack/react-query';
import { type ReactNode, useState } from 'react';
import { navigate } from 'wouter/use-browser-location';
import type { EnvironmentView, ExplanationView } from '../../../../libs/model/index.js';
import { useParameters } from '../data/address.js';
import { call, list } from '../data/api.js';
import { PageTitle, Panel } from '../parts/layout.js';
import { Empty, Loading } from '../parts/states.js';
import { requestOf } from './request.js';
import { Verdict } from './verdict.js';

export function FitPage(): ReactNode {
  const asked = useParameters();
  const request = requestOf(asked);
  const { data, error, refetch, isFetching } = useQuery({
    queryKey: ['explain', request],
    queryFn: ({ signal }) => call<ExplanationView>('explain', { method: 'POST', body: request, signal }),
    enabled: asked.size > 0,
    gcTime: 0,
  });
  const ask = (values: URLSearchParams): void => {
    if (String(values) === String(asked)) void refetch();
    else navigate(`/fit?${values}`, { replace: true });
  };
  return (
    <>
      <PageTitle title="Will it fit?" note="A dry run against the fleet as it is now." />
      <div className="fit">
        <RequestForm initial={asked} busy={isFetching} onAsk={ask} />
        <div className="stack" aria-live="polite">
          {asked.size === 0 && (
            <Empty title="Describe the work">See which nodes and GPUs it would get, or why it would get none.</Empty>
          )}
          {asked.size > 0 && (data && !error ? <Verdict explanation={data} /> : <Loading error={error} />)}
          {data?.fits && !error && (
            <Panel title="As a file for berth reserve -f">
              <Code block>{JSON.stringify(request, undefined, 2)}</Code>
            </Panel>
          )}
        </div>
      </div>
    </>
  );
}

function RequestForm(props: {
  initial: URLSearchParams;
  busy: boolean;
  onAsk: (values: URLSearchParams) => void;
}): ReactNode {
  const { initial, busy, onAsk } = props;
  const [kind, setKind] = useState(initial.get('kind') === 'model' ? 'model' : 'gpus');
  const [environment, setEnvironment] = useState(initial.get('environment') ?? '');
  const { data: environments = [] } = useQuery({
    queryKey: ['environments'],
    queryFn: ({ signal }) => list<EnvironmentView>('environments', { signal }),
  });
  const input = (name: string, label: string, placeholder: string, first = ''): ReactNode => (
    <TextInput
      key={name}
      name={name}
      label={label}
      placeholder={placeholder}
      defaultValue={initial.size > 0 ? (initial.get(name) ?? '') : first}
    />
  );
  const checkbox = (name: string, label: string): ReactNode => (
    <Checkbox key={name} className="whole" name={name} label={label} defaultChecked={initial.has(name)} />
  );
  return (
    <form
      className="panel"
      autoComplete="off"
      onSubmit={(event) => {
        event.preventDefault();
        const values = [...new FormData(event.currentTarget)] as [string, string][];
        onAsk(new URLSearchParams(values.filter(([, value]) => value.trim())));
      }}
    >
      <SegmentedControl
        className="whole"
        name="kind"
        aria-label="Kind of request"
        data={[
          { value: 'gpus', label: 'GPUs and cores' },
          { value: 'model', label: 'A model' },
        ]}
        value={kind}
        onChange={setKind}
      />
      {kind === 'gpus'
        ? [
            input('gpus', 'GPUs', '2, or 0.5', '1'),
            input('vram', 'VRAM per GPU', 'All, or 20GiB'),
            input('models', 'GPU models', 'Any, or A100, H100'),
            input('members', 'Nodes', '1'),
            checkbox('linked', 'GPUs must share NVLink'),
          ]
        : [
            input('size', 'Model size', '140GB'),
            input('layers', 'Layers', '80'),
            <div key="model" className="whole">
              {input('model', 'Model name', 'Optional')}
            </div>,
            checkbox('split', 'May split across nodes'),
            checkbox('offload', 'May offload layers to the CPU'),
          ]}
      {input('cpu', 'Cores', '8')}
      {input('ram', 'RAM', '64GiB')}
      {input('labels', 'Node labels', 'zone=a, disk=nvme')}
      <NativeSelect
        name="environment"
        label="Environment"
        data={[
          { value: '', label: 'Your default' },
          ...new Set([...environments.map(({ id }) => id), environment].filter(Boolean)),
        ]}
        value={environment}
        onChange={({ target }) => setEnvironment(target.value)}
      />
      {checkbox('free', 'Use the free tier')}
      <Button className="whole" type="submit" aria-busy={busy}>
        Check
      </Button>
    </form>
  );
}
