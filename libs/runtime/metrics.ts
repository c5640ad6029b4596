import { Counter, Gauge, type Registry } from 'prom-client';
import type { ServiceName } from '../model/index.js';

/** Services can share a registry, and a service can have many terms, so a metric is made only if it is not there. */
export function gauge(registry: Registry, name: string, help: string, labelNames: string[] = []): Gauge {
  return (
    (registry.getSingleMetric(name) as Gauge | undefined) ??
    new Gauge({ name, help, labelNames, registers: [registry] })
  );
}

export function counter(registry: Registry, name: string, help: string, labelNames: string[] = []): Counter {
  return (
    (registry.getSingleMetric(name) as Counter | undefined) ??
    new Counter({ name, help, labelNames, registers: [registry] })
  );
}

/** Has `collect` set the gauge before each scrape. Returns the function that stops it and clears the gauge. */
export function onScrape(metric: Gauge, collect: (metric: Gauge) => void): () => void {
  const install = (fill?: (metric: Gauge) => void): void => {
    Object.assign(metric, { collect: () => (metric.reset(), fill?.(metric)) });
  };
  install(collect);
  return () => install();
}

export function serviceMetrics(registry: Registry, service: ServiceName): { lead(leading: boolean): void } {
  const leader = gauge(registry, 'berth_leader', 'Whether this process leads the service', ['service']).labels(service);
  const terms = counter(registry, 'berth_terms_total', 'Times that this process took the lead', ['service']).labels(
    service,
  );
  leader.set(0);
  terms.inc(0);
  return {
    lead(leading: boolean): void {
      leader.set(Number(leading));
      if (leading) terms.inc();
    },
  };
}
