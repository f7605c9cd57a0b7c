# Alerts about dibs itself. Send them by a route that does not depend on dibs.
#
# Every node reports the queue and the cards from its own copy of the store, so
# those rules take the max over nodes, never the sum.
groups:
  - name: dibs-cluster
    rules:
      - alert: DibsNoLeader
        expr: max by (job) (dibs_raft_is_leader) == 0 or max by (job) (up{job="dibs"}) == 0
        for: 30s
        labels: { severity: critical }
        annotations:
          summary: dibs has no leader, so no press is answered
          description: Start the nodes that are down. If most are gone for good, see 'dibs recover --help'.

      - alert: DibsNodeDown
        expr: up{job="dibs"} == 0
        for: 2m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} does not answer"
          description: "'journalctl -u dibs' on that machine says why."

      - alert: DibsNodeNotReady
        expr: dibs_raft_ready == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} is running but takes no part"
          description: "'dibs member list' says why."

      - alert: DibsFrequentElections
        expr: max by (job) (increase(dibs_raft_leader_changes_total[15m])) > 6
        labels: { severity: warning }
        annotations:
          summary: The lead has changed hands more than 6 times in 15 minutes
          description: Look for a slow disk or a lossy network with 'dibs doctor'.

      - alert: DibsNodeCannotKeepUp
        expr: increase(dibs_raft_snapshot_installs_total[1h]) > 3
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} keeps being sent the whole store"
          description: Check its disk and network, or raise raft.keep_entries.

  # A node that has stopped has no metrics, so its peers report these for it.
  - name: dibs-data
    rules:
      - alert: DibsDataFault
        expr: max by (job, kind) (dibs_data_faults) > 0
        labels: { severity: critical }
        annotations:
          summary: "Some node's data cannot be trusted: {{ $labels.kind }}"
          description: "'dibs doctor' names the node. See 'Copies', 'Changed bytes' and 'Two clusters' in the runbook."

      - alert: DibsRefusingCards
        expr: dibs_disk_below_reserve == 1
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.instance }} refuses new cards, since a disk is nearly full"
          description: Free some space, or run 'dibs purge --older-than'. Presses go on meanwhile.

      - alert: DibsCardsLingering
        expr: max by (job) (dibs_cards_lingering) > 0
        for: 1d
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} cards are older than the retention, and have not ended"
          description: They are never purged. 'dibs doctor' names the oldest.

  - name: dibs-presses
    rules:
      - alert: DibsPressesUndecided
        # The series begins with the first such press, which increase() misses.
        expr: |
          sum by (job) (
            (dibs_presses_total{verdict="undecided"} unless dibs_presses_total offset 5m)
            or increase(dibs_presses_total{verdict="undecided"}[5m])
          ) > 0
        labels: { severity: critical }
        annotations:
          summary: People pressed and got no result
          description: No majority took their presses within 4 seconds. See 'dibs status'.

      - alert: DibsSlowReplies
        expr: histogram_quantile(0.99, sum by (job, le) (rate(dibs_press_reply_seconds_bucket[5m]))) > 2
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The slowest replies take {{ $value | humanizeDuration }} of WeCom's 5 seconds
          description: Look at sync latency in 'dibs doctor', and at the machines' load.

      - alert: DibsCallbacksRefused
        expr: sum by (job, app, outcome) (increase(dibs_callbacks_total{outcome=~"bad_signature|wrong_.*"}[10m])) > 3
        labels: { severity: warning }
        annotations:
          summary: "Callbacks for {{ $labels.app }} are refused: {{ $labels.outcome }}"
          description: Compare the app's section with WeCom's admin console. The log names the setting.

      - alert: DibsPortFull
        expr: increase(dibs_port_evictions_total[10m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The {{ $labels.port }} port of {{ $labels.instance }} is full, and closes idle connections"
          description: Find who holds them with 'ss -tn', and limit that in the proxy or the firewall.

      - alert: DibsBotDisconnected
        expr: max by (job, bot) (dibs_bot_connected) == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: Bot {{ $labels.bot }} is not connected, so presses in its chats are lost
          description: "'dibs doctor' says why."

  - name: dibs-apps
    rules:
      - alert: DibsAppDisabled
        expr: max by (job, app) (dibs_app_disabled) == 1
        labels: { severity: critical }
        annotations:
          summary: WeCom has disabled the app {{ $labels.app }}, so it can send nothing
          description: Enable it in WeCom's admin console. Route this alert through something other than that app.

      - alert: DibsAppWillBeDisabled
        expr: max by (job, app) (dibs_app_disable_pending) == 1
        labels: { severity: warning }
        annotations:
          summary: WeCom will disable the app {{ $labels.app }}, since it is long unused
          description: "'dibs status' says when."

      - alert: DibsDirectoryUnread
        expr: max by (job, app) (dibs_directory_last_reading_successful) == 0
        for: 3h
        labels: { severity: warning }
        annotations:
          summary: The directory of {{ $labels.app }} cannot be read, so changes of staff are missed
          description: "'dibs doctor' says why."

  - name: dibs-queue
    rules:
      - alert: DibsDestinationUnreachable
        expr: max by (job, destination) (dibs_queue_unreachable) == 1
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.destination }} is unreachable or misconfigured"
          description: "'dibs queue' shows the error. Its jobs wait, and drain once it is mended."

      - alert: DibsDestinationPaused
        expr: max by (job, destination) (dibs_queue_paused) == 1
        for: 1h
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.destination }} has been paused for an hour"
          description: A restore or a recovery pauses everything until 'dibs queue resume --all'.

      - alert: DibsQueueSlow
        expr: max by (job, destination) (dibs_queue_oldest_job_age_seconds unless dibs_queue_paused == 1) > 900
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: A job for {{ $labels.destination }} has waited {{ $value | humanizeDuration }}
          description: See 'dibs queue jobs {{ $labels.destination }}'.

      - alert: DibsDeadJobs
        expr: max by (job, destination) (dibs_queue_dead_jobs) > 0
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} jobs for {{ $labels.destination }} were set aside"
          description: Read their errors, then 'dibs queue retry' or 'dibs queue drop'.

      - alert: DibsStaleCardsRising
        expr: max by (job) (delta(dibs_cards_stale[1h])) > 10
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: More and more cards cannot be redrawn
          description: Look at dibs_wecom_errors_total for the code that WeCom gives.

  - name: dibs-machines
    rules:
      - alert: DibsDiskLow
        expr: dibs_disk_free_bytes < 2 * 1024 ^ 3
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has {{ $value | humanize1024 }}B free"
          description: New cards are refused below the reserve. See 'dibs purge' and 'dibs compact'.

      - alert: DibsDiskSlow
        expr: histogram_quantile(0.99, sum by (job, instance, le) (rate(dibs_disk_sync_seconds_bucket[5m]))) > 0.25
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Writes on {{ $labels.instance }} are slow enough to cause elections
          description: Put the data folder on a local SSD that nothing else keeps busy.

      - alert: DibsBackupFailing
        expr: dibs_backup_last_attempt_successful == 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: Scheduled backups fail on {{ $labels.instance }}
          description: "'dibs doctor' shows the error."

      - alert: DibsBackupOld
        expr: time() - dibs_backup_last_success_timestamp_seconds > 2 * dibs_backup_interval_seconds and dibs_cards_stored > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} has missed a scheduled backup"
          description: Check that its backup folder is not a hung mount.

      - alert: DibsNoBackups
        expr: count by (job) (dibs_build_info) unless count by (job) (dibs_backup_interval_seconds)
        for: 1d
        labels: { severity: warning }
        annotations:
          summary: No node takes scheduled backups
          description: Add a [backup] section, or drop this rule if something else runs 'dibs backup'.

      - alert: DibsReloadRefused
        expr: dibs_config_last_reload_successful == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.instance }} refused its config, and still runs the old one"
          description: "'dibs serve --check' names the line."

      - alert: DibsCertificateExpiring
        expr: (dibs_peer_certificate_expiry_timestamp_seconds or dibs_tls_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: { severity: warning }
        annotations:
          summary: A certificate of {{ $labels.instance }} expires in {{ $value | humanizeDuration }}
          description: "'dibs doctor' says which, and how to renew it."
