# Alerts for Fairway's control plane, as a rule file of Prometheus.
groups:
  - name: fairway
    rules:
      - alert: FairwayDown
        expr: absent(fairway_proxies)
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: No replica of the control plane is being scraped.
          description: Proxies keep their last config, but new pods cannot start. Look at the pods of the Deployment fairway.
      - alert: FairwayHasNoLeader
        expr: max(fairway_leader) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: No replica holds the lease.
          description: Roots, status and gateways are not being written. The replicas' logs say why.
      - alert: FairwayProxiesRejectConfig
        expr: sum(fairway_proxies{state="rejecting"}) > 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "{{ $value }} proxies reject their config."
          description: "`fairway status` names them, and what they reject."
      - alert: FairwayPushesAreSlow
        expr: histogram_quantile(0.99, sum by (le) (rate(fairway_xds_change_to_push_seconds_bucket[5m]))) > 2
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Changes take {{ $value | humanizeDuration }} to reach proxies.
          description: Check whether the control plane is short of CPU.
      - alert: FairwaySourceIsDegraded
        expr: max by (source) (fairway_source_state{state="degraded"}) == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Source {{ $labels.source }} cannot be read.
          description: Its last state is still served. `fairway status` says why.
      - alert: FairwayConfigIsInvalid
        expr: max(fairway_problems{severity="invalid"}) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Objects have {{ $value }} invalid fields.
          description: They are left out, or fail closed. `fairway check` lists them.
      - alert: FairwayRepairedDrift
        expr: increase(fairway_drift_repairs_total[1h]) > 0
        labels: {severity: warning}
        annotations:
          summary: A replica served config that differed from a fresh build.
          description: "It has been repaired. This is a bug: please report it with the log of {{ $labels.instance }}."
      - alert: FairwayControllerKeepsFailing
        expr: sum by (controller) (rate(fairway_controller_failures_total[10m])) > 0
        for: 20m
        labels: {severity: warning}
        annotations:
          summary: Controller {{ $labels.controller }} cannot write.
          description: The leader's log has the API server's answer.
      - alert: FairwayCAIsDegraded
        expr: max(fairway_ca_degraded) == 1
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The CA cannot follow its Secrets.
          description: The replicas' logs say why.
      - alert: FairwayCACannotSign
        expr: sum(rate(fairway_ca_requests_total{code="Unavailable"}[5m])) > 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: The CA refuses requests for certificates.
          description: New pods cannot start, and running ones lose their identity when it expires.
      - alert: FairwaySigningChainExpiresSoon
        expr: min(fairway_ca_signer_expiry_timestamp_seconds > 0) - time() < 30 * 86400
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: The CA's signing chain expires in {{ $value | humanizeDuration }}.
          description: Rotate it before then, or mutual TLS stops in the whole mesh.
      - alert: FairwayWorkloadCertificateExpiresSoon
        expr: (fairway_agent_certificate_expiry_timestamp_seconds > 0) - time() < 2 * 3600 and increase(fairway_agent_certificate_failures_total[15m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "{{ $labels.instance }} cannot renew its certificate, which expires in {{ $value | humanizeDuration }}."
          description: The log of its container istio-proxy says why.
