# For the services on each of the three machines. The two secrets are variables:
#   BERTH_SERVICE_TOKEN=default.service.…
#   BERTH_REDIS_URL=rediss+sentinel://:REDIS_PASSWORD@192.0.2.1,192.0.2.2,192.0.2.3/berth?sentinelPassword=SENTINEL_PASSWORD
server:
  natsUrl: tls://192.0.2.1:4222,tls://192.0.2.2:4222,tls://192.0.2.3:4222
  caFile: /etc/berth/tls/ca.pem
  # The rest is the gateway's.
  listen: 0.0.0.0
  tlsCert: /etc/berth/tls/cert.pem
  tlsKey: /etc/berth/tls/key.pem
settings:
  streamReplicas: 3
  requireApproval: true
