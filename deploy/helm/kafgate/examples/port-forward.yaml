# For a laptop: kubectl port-forward service/kafgate 9092 $(seq 30000 30009)
replicaCount: 1
cluster:
  bootstrap: [kafka-0.kafka.default.svc:9092, kafka-1.kafka.default.svc:9092]
  advertise: 127.0.0.1
  # Forwarded connections come from the pod's own loopback address, so no other pod gets in.
  allow: [127.0.0.1/32]
drain:
  # No load balancer has to notice.
  delaySeconds: 0
