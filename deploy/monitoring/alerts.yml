# Example alert rules. They expect the two scrape jobs of docs/monitoring.md, "skerry" and "skerry-network".
groups:
  - name: skerry
    rules:
      - alert: SkerryBrokerDown
        expr: up{job=~"skerry|skerry-network"} == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The broker at {{ $labels.instance }} does not answer."

      - alert: SkerryClusterOutOfReach
        expr: min by (cluster) (skerry_network_cluster_up) == 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "Cluster {{ $labels.cluster }} is out of reach. Run skerry doctor on both sides."

      - alert: SkerryHoldRunsOut
        expr: min by (absentee) (skerry_network_hold_left_seconds) < 6 * 3600 and on (absentee) skerry_network_held_bytes > 0
        labels: { severity: critical }
        annotations:
          summary: "The messages held for {{ $labels.absentee }} are given up within six hours."

      - alert: SkerryBacklogGrows
        expr: max by (from, to) (delta(skerry_network_backlog_bytes[10m])) > 0 and on (to) label_replace(skerry_network_cluster_up == 1, "to", "$1", "cluster", "(.*)")
        for: 20m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.to }} is in reach, and does not keep up with {{ $labels.from }}."

      - alert: SkerryRefusesMessages
        expr: max by (cluster, broker) (increase(skerry_network_broker_refused_messages_total[5m])) > 0
        labels: { severity: critical }
        annotations:
          summary: "{{ $labels.cluster }}/{{ $labels.broker }} refuses messages: a log or its disk is full."

      - alert: SkerryDiskLow
        expr: min by (cluster, broker) (skerry_network_broker_spare_disk_bytes) < 1e9
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }}/{{ $labels.broker }} has room for less than 1 GB of messages."

      - alert: SkerryReportsProblem
        expr: max by (cluster, broker) (skerry_network_broker_problems) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.cluster }}/{{ $labels.broker }} reports a problem. skerry status names it."

      - alert: SkerryGaveUpMessages
        expr: increase(skerry_abandoned_messages_total[15m]) > 0 or increase(skerry_lost_sessions_total[15m]) > 0
        labels: { severity: warning }
        annotations:
          summary: "The broker at {{ $labels.instance }} gave up messages that it owed. Its log says whose."
