import { rootCertificates } from 'node:tls';
import { expect, test } from 'vitest';
import { withoutLogin } from './context.js';
import { decodeJoin, encodeJoin } from './join.js';

const bare = (pem) => pem.replace(/\s/g, '');
const join = { natsUrl: 'tls://a:4222,tls://b:4222', token: 'c.p.secret', ca: rootCertificates.slice(0, 2).join('\n') };

test('a join string carries every certificate, also when a mail program has wrapped it', () => {
  const decoded = decodeJoin(` ${encodeJoin(join).replace(/.{60}/g, '$&\r\n  ')}\n`);
  expect({ ...decoded, ca: bare(decoded.ca) }).toEqual({ ...join, ca: bare(join.ca) });
});

test('a join string that is cut anywhere is refused', () => {
  const whole = encodeJoin({ ...join, ca: undefined });
  for (let length = 0; length < whole.length; length++)
    expect(() => decodeJoin(whole.slice(0, length))).toThrow('not a whole');
});

test('a login is taken out of every URL of a list', () => {
  expect(withoutLogin('tls://u:p@ss@a:1,nats://secret@b:2,u:p@c,d')).toBe('tls://a:1,nats://b:2,c,d');
});
