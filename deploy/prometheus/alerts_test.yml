# Run with `promtool test rules`. All is well for an hour, and then everything goes wrong.
rule_files:
  - alerts.yml
tests:
  - interval: 1m
    input_series:
      - {series: 'up{job="robotsd"}', values: 1x60 0x60}
      - {series: 'robotsd_reload_failed{job="robotsd"}', values: 0x60 1x60}
      - {series: 'robotsd_store_failures_total{job="robotsd"}', values: 0+0x60 5+5x60}
      - {series: 'robotsd_http_requests_total{job="robotsd",status="2xx"}', values: 0+100x120}
      - {series: 'robotsd_http_requests_total{job="robotsd",status="5xx"}', values: 0+1x60 80+20x60}
      - {series: 'robotsd_http_errors_total{job="robotsd",status="401"}', values: 0+1x60 80+20x60}
      - {series: 'robotsd_decisions_total{job="robotsd",reason="overloaded"}', values: 0+0x60 5+5x60}
      - {series: 'robotsd_fetches_total{job="robotsd",outcome="fetched"}', values: 0+100x60 6010+10x60}
      - {series: 'robotsd_fetches_total{job="robotsd",outcome="unreachable"}', values: 0+20x60 1300+100x60}
      - {series: 'robotsd_fetches_total{job="filtered",outcome="fetched"}', values: 0+100x60 6001+1x60}
      - {series: 'robotsd_fetches_total{job="filtered",outcome="absent"}', values: 0+40x60 2500+100x60}
      - {series: 'robotsd_permits_total{job="robotsd"}', values: 0+100x120}
      - {series: 'robotsd_expired_leases_total{job="robotsd"}', values: 0+1x60 110+50x60}
    promql_expr_test:
      - eval_time: 1h
        expr: ALERTS
        exp_samples: []
      - eval_time: 2h
        expr: count by (alertname) (ALERTS{alertstate="firing"})
        exp_samples:
          - {labels: '{alertname="RobotsdDown"}', value: 1}
          - {labels: '{alertname="RobotsdReplicaDown"}', value: 1}
          - {labels: '{alertname="RobotsdDatabaseFailing"}', value: 1}
          - {labels: '{alertname="RobotsdServerErrors"}', value: 1}
          - {labels: '{alertname="RobotsdOverloaded"}', value: 1}
          - {labels: '{alertname="RobotsdFetchesFailing"}', value: 1}
          - {labels: '{alertname="RobotsdFilesMissing"}', value: 1}
          - {labels: '{alertname="RobotsdKeysRefused"}', value: 1}
          - {labels: '{alertname="RobotsdReloadFailed"}', value: 1}
          - {labels: '{alertname="RobotsdPermitsNotReleased"}', value: 1}
