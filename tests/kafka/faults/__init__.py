"""Faults in the network and in the process, which need namespaces or real Kafka."""
