# One job for each Berth cluster: the rules and the Grafana dashboard tell clusters apart by `job`.
global:
  scrape_interval: 15s
  evaluation_interval: 15s
rule_files: [alerts.yml]
scrape_configs:
  - job_name: berth
    authorization:
      # The token from `berth token create prometheus --role viewer`.
      credentials_file: berth.token
    static_configs:
      # The host and port of httpUrl in context.json.
      - targets: ['127.0.0.1:PORT']
