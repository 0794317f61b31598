/** `npm run bench` runs everything; `npm run bench -- memory` one part. The output is Markdown. */
import { cpus, totalmem } from 'node:os';
import { benchCommands } from './commands.js';
import { benchDrought } from './drought.js';
import { benchExample, benchFleet } from './fleet.js';
import { benchEvents, benchMemory } from './memory.js';
import { benchPinning } from './pinning.js';
import { benchPools } from './pools.js';
import { benchReaction } from './reaction.js';
import { benchRequests } from './requests.js';
import { benchReturn } from './return.js';
import { benchExtender, benchScheduler } from './scheduler.js';
import { benchTenants } from './tenants.js';
import { benchWebhook } from './webhook.js';

const PARTS = new Map(
  Object.entries({
    scheduler: benchScheduler,
    extender: benchExtender,
    pinning: benchPinning,
    pools: benchPools,
    webhook: benchWebhook,
    requests: benchRequests,
    memory: benchMemory,
    events: benchEvents,
    drought: benchDrought,
    fleet: benchFleet,
    example: benchExample,
    return: benchReturn,
    commands: benchCommands,
    tenants: benchTenants,
    reaction: benchReaction,
  }),
);
const wanted = process.argv.length > 2 ? process.argv.slice(2) : [...PARTS.keys()];

if (wanted.some((name) => !PARTS.has(name))) {
  console.error(`choose from: ${[...PARTS.keys()].join(', ')}`);
  process.exit(2);
}
console.log(
  `${cpus().length} cores of ${cpus()[0]?.model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node.js ${process.version}`,
);
for (const name of wanted) await PARTS.get(name)?.();
