"""kafgate as it is shipped, on a guest with a real systemd, containerd and kubelet."""
