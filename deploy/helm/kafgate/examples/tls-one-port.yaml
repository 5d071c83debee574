# The whole cluster on port 443. DNS and the certificate must cover *.kafka.example.com.
# The Secret kafgate-tls holds that certificate as tls.crt and tls.key, and kafka-ca holds the brokers' CA as ca.crt.
cluster:
  bootstrap: [kafka-0.kafka.default.svc:9093]
  advertise: "b-{id}.kafka.example.com"
  port: 443
tls:
  secretName: kafgate-tls
upstreamTls:
  enabled: true
  caSecretName: kafka-ca
service:
  type: LoadBalancer
