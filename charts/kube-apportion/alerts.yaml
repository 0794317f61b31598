groups:
  - name: kube-apportion
    rules:
      - alert: KubeApportionNoLeader
        expr: absent(kube_apportion_leader == 1)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: No replica is keeping deletion costs, waking pods or writing status.
      - alert: KubeApportionWatchStale
        expr: max by (resource) (kube_apportion_watch_age_seconds) > 180
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: The watch on {{ $labels.resource }} has heard nothing for minutes.
      - alert: KubeApportionRequestsFailing
        expr: sum(rate(kube_apportion_request_duration_seconds_count{outcome="error"}[5m])) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Requests from the scheduler are failing.
      - alert: KubeApportionPodsWaiting
        expr: max by (policy) (kube_apportion_pods_waiting) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Pods of policy {{ $labels.policy }} are waiting for a node.
      - alert: KubeApportionPodsMisplaced
        expr: max by (policy) (kube_apportion_pods_misplaced) > 0
        for: 6h
        labels: { severity: info }
        annotations:
          summary: Policy {{ $labels.policy }} has been off its split for hours.
