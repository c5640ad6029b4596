import type { Figures, Results } from './report.js';

const NAMES = { berth: 'Berth', kubernetes: 'Kubernetes', nomad: 'Nomad' } as const;
const PANELS: { title: string; field: keyof Figures; digits: number }[] = [
  { title: 'Placements a second', field: 'perSecond', digits: 0 },
  { title: 'Latency p50, ms', field: 'p50Ms', digits: 1 },
  { title: 'Latency p99, ms', field: 'p99Ms', digits: 1 },
  { title: 'Peak memory, MiB', field: 'peakRssMib', digits: 0 },
];
const [LABEL_WIDTH, PANEL_WIDTH, BAR_WIDTH, ROW_HEIGHT, TOP] = [95, 185, 125, 28, 38];

/** One panel of bars for each figure, as SVG. */
export function renderChart(compared: NonNullable<Results['compared']>): string {
  const rows = Object.entries(NAMES).flatMap(([key, name]) => {
    const figures = compared[key as keyof typeof NAMES];
    return figures ? { name, figures, colour: key === 'berth' ? '#1c7ed6' : '#adb5bd' } : [];
  });
  const baseline = (row: number): number => TOP + row * ROW_HEIGHT + 14;
  const shapes = rows.map(({ name }, row) => `<text x="12" y="${baseline(row)}">${name}</text>`);
  PANELS.forEach(({ title, field, digits }, panel) => {
    const left = LABEL_WIDTH + panel * PANEL_WIDTH;
    const largest = Math.max(...rows.map(({ figures }) => figures[field] ?? 0));
    shapes.push(`<text x="${left}" y="24" font-weight="600">${title}</text>`);
    rows.forEach(({ figures, colour }, row) => {
      const value = figures[field] ?? 0;
      const width = Math.max(1, Math.round((BAR_WIDTH * value) / largest));
      const label = value.toLocaleString('en-US', { minimumFractionDigits: digits, maximumFractionDigits: digits });
      shapes.push(
        `<rect x="${left}" y="${TOP + row * ROW_HEIGHT}" width="${width}" height="19" rx="2" fill="${colour}"/>`,
      );
      shapes.push(`<text x="${left + width + 6}" y="${baseline(row)}">${label}</text>`);
    });
  });
  const size = `width="${LABEL_WIDTH + PANELS.length * PANEL_WIDTH}" height="${TOP + rows.length * ROW_HEIGHT + 6}"`;
  const style = 'font-family="system-ui, sans-serif" font-size="13" fill="#212529"';
  return [
    `<svg xmlns="http://www.w3.org/2000/svg" ${size} ${style}>`,
    `<rect ${size} fill="#fff"/>`,
    ...shapes,
    '</svg>\n',
  ].join('\n');
}
