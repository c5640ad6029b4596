# yaml-language-server: $schema=../schemas/request.json
# Two whole GPUs for a fine-tuning run: berth reserve -f examples/request.yaml
name: finetune-7b
tags: { project: search }
environment: research
resources: { cpu: 8, ram: 64GiB, disk: 100GB }
gpu: { count: 2, models: [A100, H100] }
placement:
  required: { labels: { zone: a } }
  preferred: [{ labels: { disk: nvme }, weight: 50 }]
ttl: 1h
duration: 8h
wait: 10m
