/** Which namespaces a cluster policy covers. */
import { isDeepStrictEqual } from 'node:util';
import { matches } from '../api/selector.js';
import type { PolicyRecord } from '../objects/custom-resources.js';
import type { NamespaceRecord } from '../objects/namespace.js';
import { Listeners } from './listeners.js';
import type { Store } from './store.js';

// Where the manual installs the chart.
const USUAL_NAMESPACE = 'kube-apportion';

/** The namespaces that Kubernetes, OpenShift and GKE run. */
const PLATFORM_NAMES = /^(kube-system|openshift(-.*)?|gke-managed-.*|(gke-)?gmp-system)$/;
/** AKS marks its own with one of these, and the chart's webhook is not sent their pods. */
const PLATFORM_LABELS = { 'control-plane': 'true', 'kubernetes.azure.com/managedby': 'aks' };

export class NamespaceScope {
  /** A namespace may have come into a cluster policy's scope, or left it. */
  readonly changes = new Listeners<[namespace: string]>();
  /** Where our own pods run. Like kube-system, it is in no scope, so that nothing which we need depends on us. */
  ownNamespace: string;

  /** Without `ownNamespace`, as in a command, it goes by what the leader has stored in a policy's status. */
  constructor(
    private readonly namespaces: Store<NamespaceRecord>,
    private readonly policies: Store<PolicyRecord>,
    ownNamespace: string | undefined,
  ) {
    this.ownNamespace = ownNamespace ?? USUAL_NAMESPACE;
    namespaces.changes.add(({ name }, before, after) => {
      if (before?.optedOut !== after?.optedOut || !isDeepStrictEqual(before?.labels, after?.labels))
        this.changes.notify(name);
    });
    policies.changes.add(({ status: { ownNamespace: stored } }) => {
      const before = this.ownNamespace;
      this.ownNamespace = ownNamespace ?? stored ?? before;
      if (this.ownNamespace !== before)
        for (const name of [before, this.ownNamespace]) this.changes.notify(name);
    });
  }

  /** Why no cluster policy covers a namespace, whatever its selector. */
  whyExempt(name: string): string | undefined {
    const { labels = {}, optedOut } = this.namespaces.get(name) ?? {};
    const isMarked = Object.entries(PLATFORM_LABELS).some(([key, value]) => labels[key] === value);
    if (isMarked || PLATFORM_NAMES.test(name) || name === this.ownNamespace) return 'is exempt';
    return optedOut ? 'has opted out' : undefined;
  }

  covers({ namespaceSelector }: PolicyRecord, name: string): boolean {
    const labels = this.namespaces.get(name)?.labels;
    return Boolean(
      labels && namespaceSelector && !this.whyExempt(name) && matches(namespaceSelector, labels),
    );
  }

  /** Whether the watch has yet to show a namespace that a cluster policy may cover. */
  isUnseen(name: string): boolean {
    return (
      this.policies.size > 0 &&
      !this.namespaces.get(name) &&
      !this.namespaces.unreadable &&
      !this.whyExempt(name)
    );
  }

  /** The cluster policies that cover the namespace, or may do so once it is seen. */
  policiesOver(name: string): PolicyRecord[] {
    return [...this.policies.values()].filter((policy) => this.covers(policy, name) || this.isUnseen(name));
  }

  namespacesOf(policy: PolicyRecord): string[] {
    return [...this.namespaces.values()].flatMap(({ name }) => (this.covers(policy, name) ? name : []));
  }
}
