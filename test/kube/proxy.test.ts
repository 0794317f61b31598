import t from 'tap';
import { proxyFor } from '../../src/kube/proxy.js';

const PROXY = 'http://127.0.0.1:3128/';
const choose = (server, env, proxyUrl?) => proxyFor(new URL(server), proxyUrl, env)?.href;

t.test("the variable for the server's scheme is used, in upper case first", async (t) => {
  t.equal(choose('https://a.test', { HTTPS_PROXY: PROXY, https_proxy: 'other' }), PROXY);
  t.equal(choose('https://a.test', { HTTPS_PROXY: '', https_proxy: '127.0.0.1:3128' }), PROXY);
  t.equal(choose('https://a.test', { HTTP_PROXY: PROXY, ALL_PROXY: PROXY }), undefined);
  t.equal(choose('http://a.test', { HTTP_PROXY: PROXY }), PROXY);
  t.equal(choose('https://a.test', { HTTPS_PROXY: PROXY, no_proxy: 'a.test' }), undefined);
  t.throws(
    () => choose('https://a.test', { HTTPS_PROXY: 'http://me:secret@' }),
    /^HTTPS_PROXY must be(?!.*secret)/,
  );
  t.throws(() => choose('https://a.test', {}, 'ftp://127.0.0.1'), /proxy-url must be/);
});

t.test('loopback and what NO_PROXY lists are reached directly', async (t) => {
  const cases = [
    ['', ['localhost', '127.0.0.9', '[::1]'], ['a.test', '192.0.2.1', 'a.test.']],
    ['b.test, *', ['a.test', '192.0.2.1'], []],
    ['b.test, A.test', ['a.test', 'api.a.test:6443'], ['data.test']],
    ['.a.test,*.b.test', ['api.a.test', 'api.b.test'], ['a.test', 'b.test']],
    ['a.test:443,192.0.2.1:6443', ['a.test', '192.0.2.1:6443'], ['a.test:6443', '192.0.2.1']],
    ['192.0.2.0/25,2001:db8::/64', ['192.0.2.9', '[2001:db8::9]'], ['192.0.2.200', 'a.test']],
    ['2001:db8:0::1,[2001:db8::2]:443', ['[2001:db8::1]', '[2001:db8::2]'], ['[2001:db8::2]:1']],
    ['2.1,192.0.2.0/99,192.0.2.0/,:443', [], ['192.0.2.1']],
  ];
  for (const [NO_PROXY, direct, proxied] of cases) {
    const isProxied = (host) => choose(`https://${host}`, { HTTPS_PROXY: PROXY, NO_PROXY });
    t.same([...direct, ...proxied].filter(isProxied), proxied, NO_PROXY);
  }
});
