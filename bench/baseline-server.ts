/** What we are measured against: a route that echoes its body, and an extender that decides nothing. */
import Fastify from 'fastify';

interface Args {
  Body: { NodeNames: string[]; Nodes?: { items: { metadata: { name: string } }[] } | null };
}

const app = Fastify({ bodyLimit: 2 ** 27, keepAliveTimeout: 600_000 });
let turn = 0;

app.post('/echo', ({ body }) => body);
app.post<Args>('/filter', ({ body }) => {
  const group = `${'abcd'[turn++ % 4]}-`;
  if (!body.Nodes)
    return { NodeNames: body.NodeNames.filter((name) => name.startsWith(group)).slice(0, 100) };
  return {
    Nodes: {
      items: body.Nodes.items.filter(({ metadata }) => metadata.name.startsWith(group)).slice(0, 100),
    },
  };
});
app.post<Args>('/prioritize', ({ body }) => body.NodeNames.map((Host) => ({ Host, Score: 0 })));

console.error(`listening on ${await app.listen({ host: '127.0.0.1', port: 0 })}`);
