# Amazon MSK with IAM, on EKS. The image must be built with --build-arg FEATURES=aws-msk-iam.
# Every client that `allow` lets in acts as the role. The role must trust this service account.
cluster:
  bootstrap: [b-1.demo.abc123.c2.kafka.eu-west-1.amazonaws.com:9098]
  advertise: kafgate.default.svc
  allow: [10.20.0.0/16]
  extraConfig: |
    plaintext_clients = true
    [cluster.upstream.sasl]
    mechanism = "AWS_MSK_IAM"
    region = "eu-west-1"
    log_in_clients = true
upstreamTls:
  enabled: true
serviceAccount:
  create: true
  annotations:
    eks.amazonaws.com/role-arn: arn:aws:iam::111122223333:role/kafgate
env:
  - { name: AWS_REGION, value: eu-west-1 }
