/** Gives pods their seats as they are pinned. Use one for one turn of one revision. */
import { isDeepStrictEqual } from 'node:util';
import type { ApiRequest } from '../kube/client.js';
import type { Context } from '../leader/context.js';
import type { PodRecord } from '../objects/pod.js';
import { asNodeSelector } from '../objects/selector-pin.js';
import { COST_BASE, freeSeat, seatAnnotations } from '../seats/seating.js';
import { withPin } from '../split/pod-forms.js';
import { unpinnedOf } from '../split/unpinned.js';
import type { Reservation } from '../state/reservations.js';
import { pinRequest } from './patches.js';
import type { Pinning } from './view.js';

export class Seating {
  /** The revision's pods, once they are needed. */
  private siblings: { seats: Set<number | undefined>; haveOldCosts: boolean } | undefined;

  constructor(private readonly context: Context) {}

  /** For a pod that stays gated, so that the next pod gets the next seat. */
  hold({ query: { pod, revision }, option: { pin } }: Pinning, sent?: Reservation['pin']): void {
    const { state, clock } = this.context;
    const [group = ''] = pin.groups;
    if (!sent && state.reservations.of(pod.uid)?.group === group) return;
    const reservation = { revision: revision.uid, group, domain: pin.domain, byPreemption: false };
    state.reservations.reserve(pod.uid, { ...reservation, at: clock.monotonic(), pin: sent });
  }

  /**
   * Returns the patches to try in order, since admission may forbid a part: the pin as a node selector, then as affinity,
   * then without its deletion cost. The seat stays reserved while they are refused. Otherwise every other pod would be
   * sent to it, and refused.
   */
  reserve(pinning: Pinning): (() => ApiRequest)[] {
    const {
      query,
      option: { pin },
      landing: { entry },
    } = pinning;
    const { podIndex, reservations, workloads } = this.context.state;
    const { pod, revision, occupancy, now, isUrgent } = query;
    const seatOf = (one: PodRecord): number | undefined =>
      one.unbound?.toPin ? reservations.of(one.uid)?.pin?.seat : one.seat;
    if (!this.siblings) {
      const pods = revision.adapter.usesDeletionCost ? [...podIndex.byOwner.get(revision.uid)] : [];
      this.siblings = {
        seats: new Set(pods.map(seatOf)),
        haveOldCosts: pods.some(({ hasOldCost }) => hasOldCost),
      };
    }
    const { seats: held, haveOldCosts } = this.siblings;
    held.delete(seatOf(pod));
    const seat = freeSeat((taken) => occupancy.seats.next(entry, taken), occupancy.taken[entry] ?? 0, held);
    held.add(seat);
    this.hold(pinning, {
      hash: pin.hash,
      fallback: pin.fallback,
      seat,
      requirements: withPin(pod, pin).requirements,
    });
    const hasCost = revision.adapter.usesDeletionCost && pod.foreignCost === undefined && seat < COST_BASE;
    // While a sibling has a deletion cost from 0.1.0, leave this pod's cost to the migration.
    const cost = hasCost && !haveOldCosts ? seatAnnotations(seat) : undefined;
    const { selector } = workloads.get(pod.controller?.uid) ?? {};
    const toPin = pod.unbound?.toPin ?? { metadata: {}, spec: {} };
    const { nodeSelector: own } = revision.owner.template;
    // Admission that changed the node selector at creation, or has removed a pin, may overwrite it as we patch it.
    const isLeftAlone =
      isDeepStrictEqual(toPin.spec.nodeSelector ?? {}, own) && unpinnedOf(query)?.reason !== 'PinRemoved';
    const nodeSelector = isLeftAlone && asNodeSelector(pin, own);
    const forms = [nodeSelector && { nodeSelector, annotations: cost }, cost && { annotations: cost }, {}];
    return forms.flatMap((form) =>
      form ? () => pinRequest(toPin, { pod, pin, selector, now, isUrgent, ...form }) : [],
    );
  }
}
