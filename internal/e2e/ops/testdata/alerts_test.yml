# For promtool: the rules whose arithmetic is easy to get wrong.
rule_files: [../../../../deploy/alerts.yml]
tests:
  - name: A leader that moves is no alarm, and one that is missing is
    interval: 1m
    input_series:
      - { series: 'dibs_raft_is_leader{job="dibs",instance="n1"}', values: 1 1 0 0 0 0 0 }
      - { series: 'dibs_raft_is_leader{job="dibs",instance="n2"}', values: 0 0 1 1 0 0 0 }
    alert_rule_test:
      - { alertname: DibsNoLeader, eval_time: 3m }
      - alertname: DibsNoLeader
        eval_time: 6m
        exp_alerts:
          - exp_labels: { job: dibs, severity: critical }
            exp_annotations:
              summary: dibs has no leader, so no press is answered
              description: Start the nodes that are down. If most are gone for good, see 'dibs recover --help'.

  - name: The very first undecided press is an alarm, which then ends
    interval: 1m
    input_series:
      - { series: 'dibs_presses_total{job="dibs",instance="n1",verdict="undecided"}', values: _x10 1x20 }
    alert_rule_test:
      - alertname: DibsPressesUndecided
        eval_time: 11m
        exp_alerts:
          - exp_labels: { job: dibs, severity: critical }
            exp_annotations:
              summary: People pressed and got no result
              description: No majority took their presses within 4 seconds. See 'dibs status'.
      - { alertname: DibsPressesUndecided, eval_time: 20m }

  - name: An old job is one alarm for all nodes, and none while paused
    interval: 1m
    input_series:
      - { series: 'dibs_queue_oldest_job_age_seconds{job="dibs",instance="n1",destination="backend:erp"}', values: 1000x20 }
      - { series: 'dibs_queue_oldest_job_age_seconds{job="dibs",instance="n2",destination="backend:erp"}', values: 1000x20 }
      - { series: 'dibs_queue_paused{job="dibs",instance="n1",destination="backend:erp"}', values: 1x10 0x10 }
      - { series: 'dibs_queue_paused{job="dibs",instance="n2",destination="backend:erp"}', values: 1x10 0x10 }
    alert_rule_test:
      - { alertname: DibsQueueSlow, eval_time: 10m }
      - alertname: DibsQueueSlow
        eval_time: 19m
        exp_alerts:
          - exp_labels: { job: dibs, destination: "backend:erp", severity: warning }
            exp_annotations:
              summary: A job for backend:erp has waited 16m 40s
              description: See 'dibs queue jobs backend:erp'.
