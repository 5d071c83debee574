apiVersion: v2
name: kafgate
description: A Kafka proxy that gives each broker its own endpoint behind one ingress address
type: application
version: 0.2.0
appVersion: "0.2.0"
kubeVersion: ">=1.25.0-0"
