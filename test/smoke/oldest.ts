/** Imported first, it has an end-to-end file run on the oldest Kubernetes, without the cases that do not depend on that. */
process.env.KUBERNETES_VERSION ??= '1.30.3';
process.env.TAP_GREP = '/^(Helm 3|aks|eks|gke) | renders |terminal|live cluster|bind fails|2 s late/';
process.env.TAP_INVERT = '1';
