# yaml-language-server: $schema=../schemas/environments.json
# Two teams on the same machines: berth apply -f examples/environments.yaml
environments:
  - id: research
    nodes: { labels: { zone: a } }
    resources:
      - { id: gpu, total: 8, guaranteed: 4, max: 4, constraints: [{ id: ram, min: 8GiB }] }
    maxJobs: 50
    access: [ci]
    prices: { cpu: 0.03, ram: 0.004, gpu: 2.1 }
    free:
      maxJobs: 2
      maxJobDuration: 10m
      resources: [{ id: cpu, max: 1 }, { id: ram, max: 2GiB }]
  - id: serving
    weight: 3
    maxPriority: 10
    resources:
      - { id: gpu, total: 4 }
      - { id: cpu, min: 1 }
    perPrincipal: { maxJobs: 20, resources: { gpu: 2 } }
    prices: { gpu: 3 }
