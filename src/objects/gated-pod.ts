/** The fields that a pin changes or bears on. They are kept only while a pod has our gate. */
import { z } from 'zod';
import { PROPOSED } from '../api/annotations.js';
import { validate } from '../api/validation.js';
import { listOf, schedulingGates, text, textMap } from './schema.js';
import { spreadConstraints } from './spread.js';

// A patch replaces a list of tolerations or of terms whole, so these keep the fields that we do not know.
export const wholeTolerations = listOf(
  z.looseObject({
    key: text,
    operator: text,
    value: text,
    effect: text,
    tolerationSeconds: z.number().nullish(),
  }),
);
const expressions = listOf(
  z.looseObject({ key: z.string(), operator: z.string(), values: listOf(z.string()) }),
);
export const wholeTerms = listOf(z.looseObject({ matchExpressions: expressions, matchFields: expressions }));
const containers = listOf(z.object({ name: text, image: text }));

// It matters only which others there are.
const annotations = textMap.transform(
  (all) =>
    all &&
    Object.fromEntries(Object.entries(all).map(([key, value]) => [key, key === PROPOSED ? value : ''])),
);

const gatedPodSchema = z.object({
  metadata: z.object({ labels: textMap, annotations: annotations.optional() }),
  spec: z.object({
    schedulingGates,
    topologySpreadConstraints: spreadConstraints,
    containers,
    initContainers: containers,
    tolerations: wholeTolerations,
    nodeSelector: textMap,
    affinity: z
      .object({
        nodeAffinity: z
          .object({
            requiredDuringSchedulingIgnoredDuringExecution: z
              .object({ nodeSelectorTerms: wholeTerms })
              .nullish(),
            preferredDuringSchedulingIgnoredDuringExecution: listOf(z.unknown()),
          })
          .nullish(),
      })
      .nullish(),
  }),
});

export type GatedPod = z.infer<typeof gatedPodSchema>;

export const readGatedPod = (object: unknown): GatedPod => validate(gatedPodSchema, object);
