# yaml-language-server: $schema=../schemas/request.json
# Two nodes of one rack, with four GPUs each, or nothing.
name: pretrain
members: 2
sameLabel: rack
resources: { cpu: 32, ram: 256GiB, ports: 1 }
gpu: 4
duration: 2d
