//! Diagnosis of a cluster from where a client runs.
