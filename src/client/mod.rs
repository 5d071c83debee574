//! A small Kafka client for discovery and diagnosis.
