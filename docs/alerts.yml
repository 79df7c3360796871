# Prometheus alert rules. They expect a scrape job named "rowrelay".
groups:
  - name: rowrelay
    rules:
      - alert: RowrelayDown
        expr: max(up{job="rowrelay"}) == 0 or absent(up{job="rowrelay"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No Rowrelay console answers
      - alert: RowrelayStopped
        expr: max by (kind, hop) (rowrelay_finding{kind=~"mysql_down|broker_down|broker_blocked|no_relay|no_reader|no_consumer|not_running|store_down|view_refused|core_late|failing|wrong_installation|cursor_purged"})
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.hop }}: {{ $labels.kind }}"
          description: "`rowrelay status` gives the next step."
      - alert: RowrelayNeedsAttention
        expr: max by (kind, hop) (rowrelay_finding{kind=~"parked|pass_due|reindex_due|leftovers|history_gap|written_outside|table_skipped|slow|sink_late|outbox_late|binlog_late|unroutable|old_values_unknown|view_needs_old_values|no_client"})
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.hop }}: {{ $labels.kind }}"
          description: "`rowrelay status` gives the next step."
      - alert: RowrelayLagging
        expr: histogram_quantile(0.99, sum by (sink, le) (rate(rowrelay_lag_seconds_bucket[5m]))) > 30
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "Changes take over 30 s to reach {{ $labels.sink }}"
      - alert: RowrelayBinlogLagging
        expr: max(rowrelay_binlog_lag_seconds) > 300
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: The binlog reader is over five minutes behind
      - alert: RowrelayCanalClientLagging
        expr: max by (destination) (rowrelay_canal_lag_seconds) > 300 and max by (destination) (rowrelay_canal_client) == 1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "The client of {{ $labels.destination }} is over five minutes behind"
