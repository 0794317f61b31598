/** Everything with which the leader finds out whether node groups can get nodes. */
import type { Context } from '../leader/context.js';
import { AutoscalerEvents } from './autoscaler-events.js';
import { ProbePods, type ProbeSettings } from './probe-pods.js';
import { Prober } from './prober.js';
import { Shortages } from './shortages.js';

export interface Supply {
  events: AutoscalerEvents;
  shortages: Shortages;
  prober: Prober;
}

export function followSupply(context: Context, settings: ProbeSettings): Supply {
  const pods = new ProbePods(context, settings);
  const events = new AutoscalerEvents(context, (pod) => Boolean(pod.unbound?.pinHash) || pods.isProbe(pod));
  const shortages = new Shortages(context, events);
  return { events, shortages, prober: new Prober(context, pods, shortages, events) };
}
