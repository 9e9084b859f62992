# Alert rules for the output of `zipfctl status --prometheus`. Add this file to `rule_files`.
groups:
  - name: zipf
    rules:
      - alert: ZipfDaemonDown
        expr: zipf_up == 0
        for: 10m
        labels:
          severity: critical
        annotations:
          summary: zipfd does not respond on {{ $labels.instance }}. Run zipfctl doctor.

      - alert: ZipfDaemonProblem
        expr: zipf_problems > 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: zipfd reports a problem on {{ $labels.instance }}. Run zipfctl status.

      # The textfile collector continues to export the last file after its timer stops.
      - alert: ZipfMetricsStale
        expr: time() - node_textfile_mtime_seconds{file=~"(.*/)?zipf\\.prom"} > 3600
        labels:
          severity: warning
        annotations:
          summary: zipf.prom on {{ $labels.instance }} is over an hour old.

      - alert: ZipfFleetUnavailable
        expr: zipf_fleet_up == 0
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} cannot reach the fleet's database, and uses its local sketch."

      - alert: ZipfFleetIncrementsDropped
        expr: increase(zipf_fleet_dropped_total[1h]) > 0
        labels:
          severity: warning
        annotations:
          summary: Increments from {{ $labels.instance }} were lost before they reached the fleet's database.

      # If one Prometheus monitors several fleets, add the label that distinguishes them to `max`.
      - alert: ZipfFleetPolicyStale
        expr: zipf_fleet_policy_version < on () group_left () max(zipf_fleet_policy_version)
        for: 15m
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} has an older policy than other hosts. Run zipfctl fleet hosts."

      # Adjust 0.75 to the site's usual rate, which is the first line of `zipfctl report`.
      - alert: ZipfHighRefusalRate
        expr: |
          sum without (reason) (increase(zipf_refused_total{kind="change"}[1d]))
            / (increase(zipf_checks_total{kind="change"}[1d]) >= 50) > 0.75
        for: 1h
        labels:
          severity: warning
        annotations:
          summary: "{{ $labels.instance }} refused {{ $value | humanizePercentage }} of new passwords in the last day."

      - alert: ZipfAccountsRateLimited
        expr: increase(zipf_refused_total{kind="change", reason="rate_limited"}[1h]) > 10
        labels:
          severity: warning
        annotations:
          summary: Accounts on {{ $labels.instance }} exceed attempts_per_day. journalctl -u zipfd names them.

      - alert: ZipfWeakPasswordsInUse
        expr: sum without (reason) (zipf_login_weak_accounts) / (zipf_login_accounts >= 20) > 0.25
        for: 1h
        labels:
          severity: info
        annotations:
          summary: "{{ $value | humanizePercentage }} of the accounts on {{ $labels.instance }} have a weak or breached password."
