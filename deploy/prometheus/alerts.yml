# The rules expect a scrape job named robotsd.
groups:
  - name: robotsd
    rules:
      - alert: RobotsdDown
        expr: absent(up{job="robotsd"} == 1)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No replica can be scraped. If none is running, no crawler may fetch.

      - alert: RobotsdReplicaDown
        expr: up{job="robotsd"} == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: A replica cannot be scraped. It is down, or does not know the key of Prometheus.

      - alert: RobotsdDatabaseFailing
        expr: rate(robotsd_store_failures_total[2m]) > 0
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: The database is down, read-only, full or out of connections, so permits stop. The log has its error.

      - alert: RobotsdServerErrors
        expr: |
          sum by (job) (rate(robotsd_http_requests_total{status="5xx"}[5m]))
            / sum by (job) (rate(robotsd_http_requests_total[5m])) > 0.05
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 5% of the API's requests fail. The metric's route label says which.

      - alert: RobotsdOverloaded
        expr: sum by (job) (rate(robotsd_decisions_total{reason="overloaded"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: New origins arrive faster than they are fetched. Raise ROBOTSD_MAX_FETCHES or add replicas.

      - alert: RobotsdFetchesFailing
        expr: |
          sum by (job) (rate(robotsd_fetches_total{outcome="unreachable"}[15m]))
            / sum by (job) (rate(robotsd_fetches_total[15m])) > 0.5
          and sum by (job) (increase(robotsd_fetches_total[15m])) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Most fetches fail. Suspect your DNS, proxy or certificates; the metric's cause label says which.

      - alert: RobotsdFilesMissing
        expr: |
          sum by (job) (rate(robotsd_fetches_total{outcome="absent"}[15m]))
            / sum by (job) (rate(robotsd_fetches_total[15m])) > 0.9
          and sum by (job) (increase(robotsd_fetches_total[15m])) > 100
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Nearly no site has a file. Something on the way may answer 403 or 404 in the sites' place.

      - alert: RobotsdKeysRefused
        expr: sum by (job) (rate(robotsd_http_errors_total{status="401"}[5m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A caller keeps sending a missing or unknown key. The access log has its address.

      - alert: RobotsdReloadFailed
        expr: robotsd_reload_failed == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A changed file of keys or certificates is unusable. The old ones are in use, and a restart would fail.

      - alert: RobotsdPermitsNotReleased
        expr: |
          sum by (job) (rate(robotsd_expired_leases_total[15m]))
            / sum by (job) (rate(robotsd_permits_total[15m])) > 0.1
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 10% of permits are not released in time, which slows their hosts. A crawler crashes or hangs.
