import { Counter, Gauge, Histogram, type Registry } from 'prom-client';

export interface GatewayMetrics {
  registry: Registry;
  requests: Counter<'method' | 'route' | 'status'>;
  duration: Histogram<'method' | 'route'>;
  streams: Gauge;
  slowReaders: Counter;
  unregister(): void;
}

/** `route` is a route's pattern, never a requested path, so the number of series is fixed. */
export function createMetrics(registry: Registry, sessions: { readonly size: number }): GatewayMetrics {
  const names: string[] = [];
  const named = (suffix: string, help: string): { name: string; help: string; registers: Registry[] } => {
    const name = `berth_gateway_${suffix}`;
    names.push(name);
    return { name, help, registers: [registry] };
  };
  new Gauge({
    ...named('connections', 'NATS connections held for callers'),
    collect() {
      this.set(sessions.size);
    },
  });
  return {
    registry,
    requests: new Counter({
      ...named('requests_total', 'HTTP requests answered'),
      labelNames: ['method', 'route', 'status'],
    }),
    duration: new Histogram({
      ...named('request_seconds', 'Time to answer an HTTP request, without those that ask to wait'),
      labelNames: ['method', 'route'],
      buckets: [0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10],
    }),
    streams: new Gauge(named('event_streams', 'Open event streams')),
    slowReaders: new Counter(named('slow_readers_total', 'Event streams dropped because the reader took nothing')),
    unregister: () => names.forEach((name) => registry.removeSingleMetric(name)),
  };
}
