import type { RequestDocument } from '../../../../libs/model/index.js';

/** The request that the form's values, which are also the address's parameters, stand for. The gateway checks it. */
export function requestOf(values: URLSearchParams): RequestDocument {
  const text = (name: string): string | undefined => values.get(name)?.trim() || undefined;
  const flag = (name: string): true | undefined => (values.has(name) ? true : undefined);
  const entries = (name: string): string[] | undefined =>
    text(name)
      ?.split(',')
      .map((entry) => entry.trim())
      .filter(Boolean);
  const unlessEmpty = <T extends object>(part: T): T | undefined =>
    Object.values(part).some(Boolean) ? part : undefined;

  const given = ['cpu', 'ram'].flatMap((id) => (text(id) ? [[id, text(id)!] as const] : []));
  const labels = entries('labels')?.map((pair) => {
    const [key = '', ...value] = pair.split('=');
    return [key.trim(), value.join('=').trim()] as const;
  });
  const common = {
    environment: text('environment'),
    free: flag('free'),
    resources: unlessEmpty(Object.fromEntries(given)),
    placement: labels && { required: { labels: Object.fromEntries(labels) } },
  };
  if (values.get('kind') === 'model') {
    const model = { name: text('model') ?? 'model', vram: text('size') ?? '', layers: text('layers') };
    return { model: { ...model, split: flag('split') && 'cluster', offload: flag('offload') }, ...common };
  }
  const details = unlessEmpty({ vram: text('vram'), models: entries('models'), linked: flag('linked') });
  return { gpu: details ? { count: text('gpus'), ...details } : text('gpus'), members: text('members'), ...common };
}
