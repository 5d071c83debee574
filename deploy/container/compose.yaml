# Three brokers, and a client on a network from which only kafgate can be reached.
#   docker compose -f deploy/container/compose.yaml run --rm client
name: kafgate

x-broker-settings: &broker-settings
  CLUSTER_ID: a2FmZ2F0ZS1jb21wb3NlIQ
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@k1:9093,2@k2:9093,3@k3:9093
  KAFKA_NUM_PARTITIONS: 6
  KAFKA_DEFAULT_REPLICATION_FACTOR: 3
  KAFKA_MIN_INSYNC_REPLICAS: 2

x-broker: &broker
  image: apache/kafka:4.4.0
  networks: [brokers]
  healthcheck:
    test: [CMD, /opt/kafka/bin/kafka-broker-api-versions.sh, --bootstrap-server, "localhost:9092"]
    interval: 10s
    retries: 12

services:
  k1:
    <<: *broker
    environment: { <<: *broker-settings, KAFKA_NODE_ID: 1, KAFKA_ADVERTISED_LISTENERS: "PLAINTEXT://k1:9092" }
  k2:
    <<: *broker
    environment: { <<: *broker-settings, KAFKA_NODE_ID: 2, KAFKA_ADVERTISED_LISTENERS: "PLAINTEXT://k2:9092" }
  k3:
    <<: *broker
    environment: { <<: *broker-settings, KAFKA_NODE_ID: 3, KAFKA_ADVERTISED_LISTENERS: "PLAINTEXT://k3:9092" }

  kafgate:
    build: { context: ../.., dockerfile: deploy/container/Dockerfile }
    environment:
      KAFGATE_BOOTSTRAP: k1:9092,k2:9092,k3:9092
      KAFGATE_LISTEN: 0.0.0.0:9092
      KAFGATE_ADVERTISE: kafgate
    networks: [brokers, clients]
    read_only: true
    cap_drop: [ALL]
    stop_grace_period: 35s
    healthcheck:
      test: [CMD, /usr/bin/kafgate, status, --limit, "1"]
      interval: 5s
    depends_on:
      k1: { condition: service_healthy }
      k2: { condition: service_healthy }
      k3: { condition: service_healthy }

  client:
    image: apache/kafka:4.4.0
    networks: [clients]
    depends_on:
      kafgate: { condition: service_healthy }
    entrypoint: [sh, -ec]
    command:
      - |
        seq 10 | /opt/kafka/bin/kafka-console-producer.sh --bootstrap-server kafgate:9092 --topic hello
        /opt/kafka/bin/kafka-console-consumer.sh --bootstrap-server kafgate:9092 --topic hello --from-beginning --max-messages 10

networks:
  brokers: { internal: true }
  clients: { internal: true }
