# Clients dial a node, or a floating address before the nodes. Each port is its own node port, so all of them must be
# in the cluster's node port range. A node answers only while it runs a replica; that is what keeps clients' addresses.
cluster:
  bootstrap: [kafka-0.kafka.default.svc:9092, kafka-1.kafka.default.svc:9092]
  advertise: kafka.example.com
  port: 30092
  brokerPorts: { first: 30000, count: 10 }
service:
  type: NodePort
  externalTrafficPolicy: Local
