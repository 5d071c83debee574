//! One workload through each arrangement of endpoints.
