# For `promtool test rules`. Each alert must fire for the instance `failing`, and for no other.
rule_files:
  - prometheus-alerts.yml
tests:
  - name: ZipfDaemonDown
    interval: 5m
    input_series:
      - series: zipf_up{instance="failing"}
        values: 0x4
      - series: zipf_up{instance="healthy"}
        values: 1 1 1 0 0
    alert_rule_test:
      - alertname: ZipfDaemonDown
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: failing, severity: critical}
            exp_annotations:
              summary: zipfd does not respond on failing. Run zipfctl doctor.

  - name: ZipfDaemonProblem
    interval: 5m
    input_series:
      - series: zipf_problems{instance="failing"}
        values: 2x4
      - series: zipf_problems{instance="healthy"}
        values: 0x4
    alert_rule_test:
      - alertname: ZipfDaemonProblem
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: failing, severity: warning}
            exp_annotations:
              summary: zipfd reports a problem on failing. Run zipfctl status.

  - name: ZipfMetricsStale
    interval: 5m
    input_series:
      - series: node_textfile_mtime_seconds{instance="failing", file="/textfile/zipf.prom"}
        values: 0x24
      - series: node_textfile_mtime_seconds{instance="healthy", file="/textfile/zipf.prom"}
        values: 0+300x24
      - series: node_textfile_mtime_seconds{instance="healthy", file="/textfile/apt.prom"}
        values: 0x24
    alert_rule_test:
      - alertname: ZipfMetricsStale
        eval_time: 2h
        exp_alerts:
          - exp_labels: {instance: failing, severity: warning, file: /textfile/zipf.prom}
            exp_annotations:
              summary: zipf.prom on failing is over an hour old.

  - name: ZipfFleetUnavailable
    interval: 5m
    input_series:
      - series: zipf_fleet_up{instance="failing"}
        values: 0x4
      - series: zipf_fleet_up{instance="healthy"}
        values: 1 1 1 0 0
    alert_rule_test:
      - alertname: ZipfFleetUnavailable
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: failing, severity: warning}
            exp_annotations:
              summary: failing cannot reach the fleet's database, and uses its local sketch.

  - name: ZipfFleetIncrementsDropped
    interval: 5m
    input_series:
      - series: zipf_fleet_dropped_total{instance="failing"}
        values: 0 0 3
      - series: zipf_fleet_dropped_total{instance="healthy"}
        values: 3 3 3
    alert_rule_test:
      - alertname: ZipfFleetIncrementsDropped
        eval_time: 10m
        exp_alerts:
          - exp_labels: {instance: failing, severity: warning}
            exp_annotations:
              summary: Increments from failing were lost before they reached the fleet's database.

  - name: ZipfFleetPolicyStale
    interval: 5m
    input_series:
      - series: zipf_fleet_policy_version{instance="failing"}
        values: 3x4
      - series: zipf_fleet_policy_version{instance="healthy"}
        values: 4x4
      - series: zipf_fleet_policy_version{instance="slow"}
        values: 3 3 4 4 4
    alert_rule_test:
      - alertname: ZipfFleetPolicyStale
        eval_time: 20m
        exp_alerts:
          - exp_labels: {instance: failing, severity: warning}
            exp_annotations:
              summary: failing has an older policy than other hosts. Run zipfctl fleet hosts.

  - name: ZipfHighRefusalRate
    interval: 5m
    input_series:
      - series: zipf_checks_total{instance="failing", kind="change"}
        values: 0+10x36
      - series: zipf_refused_total{instance="failing", kind="change", reason="guessable"}
        values: 0+5x36
      - series: zipf_refused_total{instance="failing", kind="change", reason="too_short"}
        values: 0+4x36
      - series: zipf_checks_total{instance="healthy", kind="change"}
        values: 0+10x36
      - series: zipf_refused_total{instance="healthy", kind="change", reason="guessable"}
        values: 0+3x36
      - series: zipf_checks_total{instance="small", kind="change"}
        values: 0+1x36
      - series: zipf_refused_total{instance="small", kind="change", reason="guessable"}
        values: 0+1x36
    alert_rule_test:
      - alertname: ZipfHighRefusalRate
        eval_time: 3h
        exp_alerts:
          - exp_labels: {instance: failing, severity: warning, kind: change}
            exp_annotations:
              summary: failing refused 90% of new passwords in the last day.

  - name: ZipfAccountsRateLimited
    interval: 5m
    input_series:
      - series: zipf_refused_total{instance="failing", kind="change", reason="rate_limited"}
        values: 0+5x12
      - series: zipf_refused_total{instance="healthy", kind="change", reason="guessable"}
        values: 0+5x12
    alert_rule_test:
      - alertname: ZipfAccountsRateLimited
        eval_time: 1h
        exp_alerts:
          - exp_labels: {instance: failing, severity: warning, kind: change, reason: rate_limited}
            exp_annotations:
              summary: Accounts on failing exceed attempts_per_day. journalctl -u zipfd names them.

  - name: ZipfWeakPasswordsInUse
    interval: 5m
    input_series:
      - series: zipf_login_accounts{instance="failing"}
        values: 100x24
      - series: zipf_login_weak_accounts{instance="failing", reason="banned"}
        values: 20x24
      - series: zipf_login_weak_accounts{instance="failing", reason="guessable"}
        values: 20x24
      - series: zipf_login_accounts{instance="healthy"}
        values: 100x24
      - series: zipf_login_weak_accounts{instance="healthy", reason="banned"}
        values: 5x24
      - series: zipf_login_accounts{instance="small"}
        values: 2x24
      - series: zipf_login_weak_accounts{instance="small", reason="banned"}
        values: 2x24
    alert_rule_test:
      - alertname: ZipfWeakPasswordsInUse
        eval_time: 2h
        exp_alerts:
          - exp_labels: {instance: failing, severity: info}
            exp_annotations:
              summary: 40% of the accounts on failing have a weak or breached password.
