# Merge this into your prometheus.yml, and put alerts.yml beside it.
rule_files:
  - alerts.yml

scrape_configs:
  # The rules select on this job name. List every node, not a proxy.
  - job_name: dibs
    scrape_interval: 15s
    static_configs:
      - targets: ["10.0.0.1:8471", "10.0.0.2:8471", "10.0.0.3:8471"]
