/** Chooses the proxy for a server by Go's rules. Those of npm's packages differ: they know no address ranges. */
import { BlockList, type IPVersion, isIP, isIPv6 } from 'node:net';
import { SetupError } from './errors.js';

const LOOPBACK = ['127.0.0.0/8', '::1'];

const familyOf = (address: string): IPVersion => (isIPv6(address) ? 'ipv6' : 'ipv4');
const withoutBrackets = (host: string): string => host.replace(/^\[(.*)\]$/, '$1');

/** `range` is an address, or addresses in CIDR notation. A malformed one holds nothing. */
function isInRange(address: string, range: string): boolean {
  const [, network = '', length] = /^([^/]*)(?:\/(\d+))?$/.exec(range) ?? [];
  const bits = isIPv6(network) ? 128 : 32;
  const prefix = Number(length ?? bits);
  if (!isIP(network) || prefix > bits) return false;
  const list = new BlockList();
  list.addSubnet(network, prefix, familyOf(network));
  return list.check(address, familyOf(address));
}

/** Whether one item of NO_PROXY stands for the server. `a.test` includes its subdomains; `.a.test` is only those. */
function covers(item: string, server: URL): boolean {
  if (item === '*') return true;
  const [, name = item, port] = (isIPv6(item) ? null : /^(.+):(\d+)$/.exec(item)) ?? [];
  if (port && port !== (server.port || (server.protocol === 'https:' ? '443' : '80'))) return false;
  const host = withoutBrackets(server.hostname);
  if (isIP(host)) return isInRange(host, withoutBrackets(name));
  const domain = name.replace(/^\*\./, '.');
  return domain.startsWith('.') ? host.endsWith(domain) : `.${host}`.endsWith(`.${domain}`);
}

function parseProxy(text: string, source: string): URL {
  if (URL.canParse(text) && /^(https?|socks\w*):\/\//i.test(text)) return new URL(text);
  // The text may hold a password.
  throw new SetupError(`${source} must be an http, https or socks5 URL`);
}

/** `proxyUrl` is the kubeconfig's, which comes before the environment's. */
export function proxyFor(server: URL, proxyUrl: string | undefined, env: NodeJS.ProcessEnv): URL | undefined {
  if (proxyUrl) return parseProxy(proxyUrl, "the kubeconfig's proxy-url");
  const read = (name: string): string => env[name] || env[name.toLowerCase()] || '';
  const variable = server.protocol === 'https:' ? 'HTTPS_PROXY' : 'HTTP_PROXY';
  const proxy = read(variable);
  const direct = [...LOOPBACK, ...read('NO_PROXY').split(',')].map((item) => item.trim().toLowerCase());
  if (!proxy || server.hostname === 'localhost' || direct.some((item) => item && covers(item, server)))
    return undefined;
  return parseProxy(proxy.includes('://') ? proxy : `http://${proxy}`, variable);
}
