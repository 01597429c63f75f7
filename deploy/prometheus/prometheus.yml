# Scrapes each replica that deploy/kubernetes runs. Elsewhere, list the replicas under static_configs.
rule_files:
  - alerts.yml
scrape_configs:
  - job_name: robotsd
    authorization:
      # The secret of a key with the role reader.
      credentials_file: /etc/prometheus/robotsd-key
    dns_sd_configs:
      # Replace "default" with the namespace.
      - names: [robotsd-replicas.default.svc.cluster.local]
        type: A
        port: 9309
