# yaml-language-server: $schema=../schemas/request.json
# Berth chooses how many GPUs the model takes, and gives the split.
name: chat
model: { name: llama-70b, vram: 140GB, layers: 80, split: cluster }
resources: { ports: 1 }
