/** Migrates a policy's `status.shortages`, which 0.2.0 and 0.3.0 wrote, to `status.failedPins`. */
import { z } from 'zod';
import type { FailedPin } from './failed-pins.js';
import { integer, names, time, words } from './fields.js';

const triedPinSchema = z.object({
  nodeGroupNames: names("The pin's node groups."),
  pinHash: words('The hash of its affinity and tolerations.'),
  full: z.boolean().describe('No node had room.'),
  refused: z.boolean().optional().describe('An autoscaler said that it could add no node.'),
});

/** The API server drops a field that the CRD lacks, so this stays there for as long as it is migrated. */
export const triedPinsSchema = z
  .array(
    z.object({
      workload: words("The workload's kind and name."),
      revisionUID: words("The UID of the pods' owner."),
      updatedAt: time('When a pod last waited in vain.'),
      tried: z.array(triedPinSchema).describe('The pins under which it did.'),
      failures: integer('How many times every pin was tried.'),
      reliefs: integer('How many times a pin was tried again.').optional(),
      retryAt: time('When they were all to be tried again.').optional(),
    }),
  )
  .describe('Left by 0.3.0 or earlier. It is moved to failedPins.');

interface Stored {
  shortages?: z.infer<typeof triedPinsSchema>;
  failedPins: FailedPin[];
}

export function withTriedPins<S extends Stored>(status: S): S {
  if (!status.shortages) return status;
  const failedPins = status.shortages.flatMap(({ workload, updatedAt: at, tried }) =>
    tried.map(({ nodeGroupNames, pinHash: key, refused }): FailedPin => {
      const [pinHash = '', domain] = key.split('/');
      const pin = { workload, nodeGroupNames, pinHash, at };
      if (domain) return { ...pin, domain, reason: 'Unschedulable' };
      return { ...pin, reason: refused ? 'AutoscalerRefused' : 'TimedOut' };
    }),
  );
  return { ...status, failedPins: [...failedPins, ...status.failedPins] };
}

/** The fields of a status patch that finish the migration. */
export const triedPinsPatch = ({ shortages, failedPins }: Stored): object =>
  shortages ? { shortages: null, failedPins } : {};
