# One layer-4 load balancer before all replicas. The annotations are those of the AWS Load Balancer Controller.
cluster:
  bootstrap: [kafka-0.kafka.default.svc:9092, kafka-1.kafka.default.svc:9092]
  # A name of your own for the load balancer.
  advertise: kafka.example.com
  allow: [10.20.0.0/16]
service:
  type: LoadBalancer
  externalTrafficPolicy: Local
  annotations:
    service.beta.kubernetes.io/aws-load-balancer-type: external
    service.beta.kubernetes.io/aws-load-balancer-nlb-target-type: instance
    service.beta.kubernetes.io/aws-load-balancer-scheme: internal
