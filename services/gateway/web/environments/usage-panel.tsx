import { Button, NativeSelect, SegmentedControl, Skeleton } from '@mantine/core';
import { useMutation, useQuery } from '@tanstack/react-query';
import { Download } from 'lucide-react';
import { lazy, memo, type ReactNode, Suspense } from 'react';
import type { UsageRowView, UsageView } from '../../../../libs/model/index.js';
import { useChoice } from '../data/address.js';
import { call, type Query, send } from '../data/api.js';
import { dateTime, money, number } from '../format.js';
import { Panel } from '../parts/layout.js';
import { Empty, Problem, Staleness } from '../parts/states.js';
import { seriesOf, type Steps } from './series.js';

// The chart library is as large as the rest of the dashboard.
const UsageChart = lazy(async () => ({ default: (await import('./usage-chart.js')).UsageChart }));

const MINUTE_MS = 60_000;
const DAY_MS = 86_400_000;
const REFRESH_MS = 15_000;
const RANGES = {
  '1h': { stepMs: 2 * MINUTE_MS, count: 30 },
  '24h': { stepMs: 60 * MINUTE_MS, count: 24 },
  '7d': { stepMs: DAY_MS, count: 7 },
  '30d': { stepMs: DAY_MS, count: 30 },
};
type Range = keyof typeof RANGES;
const MEASURES = { gpu: 'GPU-hours', cpu: 'Core-hours', ram: 'RAM GiB-hours' };

/** Whole steps in UTC, of which the last is under way. */
function stepsOf(range: Range): Steps {
  const { stepMs, count } = RANGES[range];
  return { stepMs, count, sinceMs: (Math.floor(Date.now() / stepMs) + 1 - count) * stepMs };
}

const queryOf = ({ sinceMs, stepMs }: Steps, by: string): Query => ({
  by,
  since: new Date(sinceMs).toISOString(),
  step: `${stepMs}ms`,
});

async function download(query: Query): Promise<void> {
  const href = URL.createObjectURL(await (await send('usage.csv', { query })).blob());
  Object.assign(document.createElement('a'), { href, download: 'berth-usage.csv' }).click();
  setTimeout(() => URL.revokeObjectURL(href), MINUTE_MS);
}

/** Charts are slow to draw, so they do not follow the cards above them. */
export const UsagePanel = memo(function UsagePanel(): ReactNode {
  const [range, setRange] = useChoice('range', ['24h', '1h', '7d', '30d']);
  const [by, setBy] = useChoice('by', ['environment', 'principal']);
  const [measure, setMeasure] = useChoice('hours', ['gpu', 'cpu', 'ram']);
  const { data, error } = useQuery({
    queryKey: ['usage', range, by],
    queryFn: async ({ signal }) => {
      const steps = stepsOf(range);
      return { steps, usage: await call<UsageView>('usage', { query: queryOf(steps, by), signal }) };
    },
    refetchInterval: REFRESH_MS,
  });
  const exporting = useMutation({ mutationFn: () => download(queryOf(stepsOf(range), by)) });
  const tools = (
    <>
      <NativeSelect
        aria-label="Hours of"
        size="xs"
        data={Object.entries(MEASURES).map(([value, label]) => ({ value, label }))}
        value={measure}
        onChange={({ target }) => setMeasure(target.value)}
      />
      <NativeSelect
        aria-label="Group by"
        size="xs"
        data={[
          { value: 'environment', label: 'By environment' },
          { value: 'principal', label: 'By holder' },
        ]}
        value={by}
        onChange={({ target }) => setBy(target.value)}
      />
      <SegmentedControl aria-label="Range" size="xs" data={Object.keys(RANGES)} value={range} onChange={setRange} />
      <Button
        size="xs"
        variant="default"
        leftSection={<Download size={14} />}
        loading={exporting.isPending}
        onClick={() => exporting.mutate()}
      >
        Export CSV
      </Button>
    </>
  );
  return (
    <Panel title="Hours and cost" tools={tools}>
      <Staleness error={error} />
      <Problem error={exporting.error} />
      {!data && !error && <Skeleton height={244} />}
      {data?.usage.completeSince && (
        <small className="dim">History before {dateTime(data.usage.completeSince)} is no longer kept.</small>
      )}
      {data?.usage.rows.length === 0 && <Empty title="Nothing was held in this time" />}
      {data && data.usage.rows.length > 0 && (
        <div className="halves">
          <Figure {...data} title={MEASURES[measure]} format={number} measureOf={({ hours }) => hours[measure] ?? 0} />
          <Figure {...data} title="Cost" format={money} measureOf={({ cost }) => cost} />
        </div>
      )}
    </Panel>
  );
});

interface FigureProps {
  usage: UsageView;
  steps: Steps;
  title: string;
  format: (value: number) => string;
  measureOf: (row: UsageRowView) => number;
}

function Figure({ usage: { rows }, steps, title, format, measureOf }: FigureProps): ReactNode {
  return (
    <figure>
      <figcaption>
        <span className="dim">{title}</span>{' '}
        <strong>{format(rows.reduce((sum, row) => sum + measureOf(row), 0))}</strong>
      </figcaption>
      <Suspense fallback={<Skeleton height={220} />}>
        <UsageChart title={title} series={seriesOf(rows, steps, measureOf)} daily={steps.stepMs === DAY_MS} />
      </Suspense>
    </figure>
  );
}
