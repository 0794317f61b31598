/** Other people's admission control over the pods of one namespace, on a real control plane. */
import { readFileSync } from 'node:fs';
import { createServer } from 'node:https';
import { json } from 'node:stream/consumers';
import jsonPatch from 'fast-json-patch';
import type { Test } from 'tap';
import type { Api } from './api.js';
import { pod } from './objects.js';
import { listenOnLoopback } from './processes.js';
import { untilEqual } from './until.js';
import { writeCertificate } from './webhook-install.js';

const apiVersion = 'admissionregistration.k8s.io/v1';
const PODS = [
  { apiGroups: [''], apiVersions: ['v1'], operations: ['CREATE', 'UPDATE'], resources: ['pods'] },
];

/** What an admission policy may require of a pod, in CEL. */
export const RULES = {
  noNewSelector: "request.operation == 'CREATE' || object.spec.nodeSelector == oldObject.spec.nodeSelector",
  noAffinity: '!has(object.spec.affinity)',
  noSpotToleration: "!object.spec.tolerations.exists(one, has(one.key) && one.key == 'spot')",
  noSpecChange: "request.operation == 'CREATE' || object.spec == oldObject.spec",
  noGate: '!has(object.spec.schedulingGates)',
  noDeletionCost:
    "!has(object.metadata.annotations) || !('controller.kubernetes.io/pod-deletion-cost' in object.metadata.annotations)",
};

const within = ({ namespace }: Api) => ({ matchLabels: { 'kubernetes.io/metadata.name': namespace } });

/** Admission takes a moment to change. A pod with the canary's name is refused for as long as it is in force. */
function untilInForce(api: Api, canary: string, wanted: boolean): Promise<boolean> {
  const isRefused = () =>
    api.create(pod(canary), { dryRun: 'All' }).then(
      () => false,
      ({ message }) => (message.includes('no canary') ? true : message),
    );
  return untilEqual('the refusal of a canary', isRefused, wanted);
}

/** Refuses the pods that break a rule, until the function that it returns is called. */
export async function enforce(api: Api, expression: string, message?: string): Promise<() => Promise<void>> {
  const metadata = { name: api.namespace };
  const validations = [
    {
      expression: "!has(object.metadata.name) || object.metadata.name != 'policy-canary'",
      message: 'no canary',
    },
    { expression, message },
  ];
  const matchConstraints = { resourceRules: PODS, namespaceSelector: within(api) };
  const objects = [
    { kind: 'ValidatingAdmissionPolicy', spec: { matchConstraints, validations } },
    {
      kind: 'ValidatingAdmissionPolicyBinding',
      spec: { policyName: metadata.name, validationActions: ['Deny'] },
    },
  ];
  await api.createAll(objects.map((one) => ({ apiVersion, metadata, ...one })));
  await untilInForce(api, 'policy-canary', true);
  return async () => {
    for (const { kind } of objects) await api.delete(kind, metadata.name);
    await untilInForce(api, 'policy-canary', false);
  };
}

/** Runs a webhook that is called after ours. `change` edits a pod in place, and is given the old one for an update. */
export async function mutate(t: Test, api: Api, change: (pod, old) => void): Promise<void> {
  const [cert, key] = (await writeCertificate()).map((file) => readFileSync(file));
  const server = createServer({ cert, key }, async (incoming, outgoing) => {
    const { request, ...type } = await json(incoming);
    const changed = structuredClone(request.object);
    change(changed, request.oldObject ?? undefined);
    const patch = Buffer.from(JSON.stringify(jsonPatch.compare(request.object, changed))).toString('base64');
    const verdict =
      changed.metadata.name === 'webhook-canary'
        ? { allowed: false, status: { message: 'no canary' } }
        : { allowed: true, patchType: 'JSONPatch', patch };
    outgoing.setHeader('content-type', 'application/json');
    outgoing.end(JSON.stringify({ ...type, response: { uid: request.uid, ...verdict } }));
  });
  const clientConfig = {
    url: `https://127.0.0.1:${await listenOnLoopback(server)}`,
    caBundle: cert.toString('base64'),
  };
  const webhook = {
    name: 'later.example.test',
    admissionReviewVersions: ['v1'],
    sideEffects: 'None',
    timeoutSeconds: 30,
  };
  const { kind, metadata } = await api.create({
    apiVersion,
    kind: 'MutatingWebhookConfiguration',
    // Webhooks are called in the order of these names.
    metadata: { name: `z-${api.namespace}` },
    webhooks: [{ ...webhook, clientConfig, rules: PODS, namespaceSelector: within(api) }],
  });
  t.teardown(async () => {
    await api.delete(kind, metadata.name);
    server.close().closeAllConnections();
  });
  await untilInForce(api, 'webhook-canary', true);
}
