import { once } from 'node:events';
import { connect } from 'node:net';
import { text } from 'node:stream/consumers';
import { connect as connectTls } from 'node:tls';
import { pino } from 'pino';
import t from 'tap';
import { buildServer, listen } from '../../src/http/server.js';
import { makeCertificate } from '../../src/pinning/webhook/certificate.js';

const host = '127.0.0.1';

for (const tls of [undefined, await makeCertificate([host], Date.now())])
  t.test(`an unused connection outlasts a slow request, ${tls ? 'with' : 'without'} TLS`, async (t) => {
    const app = buildServer(pino({ level: 'silent' }), tls).get('/', () => 'answered');
    app.server.headersTimeout = app.server.requestTimeout = 200;
    const port = Number(new URL(await listen(app, host, 0)).port);
    t.teardown(() => app.close());
    const open = async () => {
      const socket = tls ? connectTls({ host, port, ca: tls.cert }) : connect({ host, port });
      await once(app.server, tls ? 'secureConnection' : 'connection');
      return socket;
    };
    const [unused, slow] = [await open(), await open()];
    slow.write('GET / HT');
    t.match(await text(slow), /^HTTP\/1.1 408/);
    unused.write('GET / HTTP/1.1\r\nHost: test\r\nConnection: close\r\n\r\n');
    t.match(await text(unused), /^HTTP\/1.1 200[^]*answered$/);
  });
