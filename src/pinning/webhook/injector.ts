/** What a new pod is given. This counts nothing and keeps nothing, so any replica can answer, also a dry run. */
import { GATE } from '../../api/annotations.js';
import { FIRST_FAULT } from '../../api/validation.js';
import type { Clock } from '../../kube/clock.js';
import { podRecord, type PodRecord, podSchema } from '../../objects/pod.js';
import { hasOurGate } from '../../objects/schema.js';
import { withTolerations } from '../../seats/pins.js';
import { DEFAULT_SCHEDULER, type Placers, schedulerCallingUs } from '../../seats/placing.js';
import { type Governed, policyOf } from '../../split/governed.js';
import { injectedTolerations } from '../../split/pod-forms.js';
import type { ClusterState } from '../../state/cluster-state.js';
import type { AdmittedSpec, NewPod } from './admission.js';

export interface InjectorOptions extends Omit<Placers, 'hasWebhook'> {
  state: ClusterState;
  clock: Clock;
  /** Where our own pods run, which must never wait for us. Undefined outside a cluster. */
  ownNamespace: string | undefined;
  /** Whether some replica would lift a gate. */
  hasLeader: () => boolean;
}

export interface Injection {
  /** `leaderless`: it would have been gated. */
  outcome: 'free' | 'gated' | 'redirected' | 'leaderless';
  spec?: AdmittedSpec;
}

const FREE: Injection = { outcome: 'free' };
const MIRROR = 'kubernetes.io/config.mirror';
// Half of the time that the chart gives the webhook.
const OWNER_MS = 1000;
const POLL_MS = 5;

function gate({ hasLeader }: InjectorOptions, { spec, object }: NewPod): Injection {
  // The leader's watch would skip a pod that cannot be read, and so never lift its gate.
  if (!podSchema.safeParse(object, FIRST_FAULT).success) return FREE;
  if (!hasLeader()) return { outcome: 'leaderless' };
  return {
    outcome: 'gated',
    spec: { ...spec, schedulingGates: [...(spec.schedulingGates ?? []), { name: GATE }] },
  };
}

function redirect(options: InjectorOptions, { spec }: NewPod, { compiled, placing }: Governed): Injection {
  const schedulerName = schedulerCallingUs(options, placing, spec.schedulerName || DEFAULT_SCHEDULER);
  // With the tolerations, a scheduler that knows no weights could put every pod on the tainted nodes.
  if (!schedulerName) return FREE;
  const added = injectedTolerations(options.state, compiled);
  const tolerations = added.length > 0 && { tolerations: withTolerations(spec.tolerations ?? [], added) };
  return { outcome: 'redirected', spec: { ...spec, schedulerName, ...tolerations } };
}

function mayBeInjected({ resolver }: ClusterState, { namespace, owner }: PodRecord): boolean {
  return (
    owner !== undefined && [...resolver.policiesThatMaySelect(namespace, owner)].some(({ inject }) => inject)
  );
}

export async function inject(options: InjectorOptions, created: NewPod | undefined): Promise<Injection> {
  const { state, clock, ownNamespace } = options;
  if (!created || state.sync === 'loading') return FREE;
  const { metadata, spec } = created;
  const isExempt = ['kube-system', ownNamespace].includes(metadata.namespace || 'default');
  if (
    isExempt ||
    spec.nodeName ||
    metadata.annotations?.[MIRROR] !== undefined ||
    hasOurGate(spec.schedulingGates)
  )
    return FREE;

  const pod = podRecord({ metadata });
  for (const deadline = clock.monotonic() + OWNER_MS; ; await clock.sleep(POLL_MS)) {
    const governed = policyOf(state, { pod, attempt: true });
    if (governed.kind === 'managed') {
      if (governed.placing === 'Redirected') return redirect(options, created, governed);
      return governed.placing === 'Pinned' ? gate(options, created) : FREE;
    }
    if (governed.kind === 'free' || governed.reason.code !== 'UnseenOwner' || !mayBeInjected(state, pod))
      return FREE;
    // The leader releases a pod that turns out to have no policy.
    if (clock.monotonic() >= deadline) return gate(options, created);
  }
}
