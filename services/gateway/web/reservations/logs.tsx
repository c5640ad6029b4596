import { NativeSelect } from '@mantine/core';
import { type ReactNode, useEffect, useLayoutEffect, useRef, useState } from 'react';
import type { LogPageView, ReservationView } from '../../../../libs/model/index.js';
import { call, hasCode, pause, reservationPath } from '../data/api.js';
import { controls, useSession } from '../data/session.js';
import { Panel } from '../parts/layout.js';
import { Empty, Staleness } from '../parts/states.js';
import { type Output, OutputReader } from './output.js';

const POLL_MS = 1000;

export function Logs({ reservation }: { reservation: ReservationView }): ReactNode {
  const { id, members, hasCommand, message } = reservation;
  const allowed = controls(useSession().me, reservation);
  const [member, setMember] = useState(0);
  const anchor = useRef<HTMLDivElement>(null);
  useEffect(() => {
    if (location.hash === '#logs') anchor.current?.scrollIntoView();
  }, []);
  const chooser = hasCommand && allowed && members.length > 1 && (
    <NativeSelect
      aria-label="Member"
      size="xs"
      data={members.map(({ nodeName }, rank) => ({ value: String(rank), label: nodeName }))}
      value={member}
      onChange={({ target }) => setMember(Number(target.value))}
    />
  );
  return (
    <div id="logs" ref={anchor}>
      <Panel title="Logs" tools={chooser}>
        {!hasCommand && (
          <Empty title="Berth has no output for it">
            Its holder starts the work, and keeps the logs. {message && `The holder's last report: ${message}`}
          </Empty>
        )}
        {hasCommand && !allowed && <Empty title="Only its holder and admins may read its output" />}
        {hasCommand && allowed && members.length === 0 && <Empty title="It has not started" />}
        {hasCommand && allowed && members.length > 0 && <Tail key={member} id={id} member={member} />}
      </Panel>
    </div>
  );
}

async function follow(id: string, member: number, signal: AbortSignal, show: (shown: Shown) => void): Promise<void> {
  const reader = new OutputReader();
  for (let offset = 0; !signal.aborted;) {
    try {
      const page = await call<LogPageView>(`${reservationPath(id)}/logs`, { query: { member, offset }, signal });
      show({ output: reader.add(page) });
      offset = page.nextOffset;
      if (page.done) return;
      if (page.chunks.length > 0) continue;
    } catch (error) {
      show({ output: reader.output, error: error as Error });
      if (!hasCode(error, 'unavailable', 'overloaded')) return;
    }
    await pause(POLL_MS, signal);
  }
}

interface Shown {
  output?: Output;
  error?: Error;
}

function Tail({ id, member }: { id: string; member: number }): ReactNode {
  const [{ output, error }, setShown] = useState<Shown>({});
  useEffect(() => {
    const left = new AbortController();
    void follow(id, member, left.signal, setShown);
    return () => left.abort();
  }, [id, member]);

  const view = useRef<HTMLPreElement>(null);
  const atEnd = useRef(true);
  useLayoutEffect(() => {
    if (atEnd.current) view.current?.scrollTo({ top: view.current.scrollHeight });
  }, [output]);
  return (
    <>
      <Staleness error={error} />
      {output?.cut && <small className="dim">Earlier output is left out.</small>}
      <pre
        ref={view}
        className="output"
        role="log"
        tabIndex={0}
        onScroll={({ currentTarget: { scrollHeight, scrollTop, clientHeight } }) => {
          atEnd.current = scrollHeight - scrollTop - clientHeight < 24;
        }}
      >
        {output?.text || <span className="dim">No output.</span>}
      </pre>
    </>
  );
}
