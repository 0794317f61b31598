apiVersion: v2
name: kube-apportion
description: Splits one workload over node groups by weight, and keeps the split
type: application
version: 0.4.0
appVersion: 0.4.0
# The -0 admits managed clusters' versions, such as v1.31.4-eks-2d5f260, which count as pre-releases.
kubeVersion: '>=1.30.0-0'
keywords: [scheduler, extender, spot, node-group]
