#!/usr/bin/env bash
# Furnishes the fresh namespaces of one run, then runs a command in them.
# This is process 1 there: it reaps orphans, and when it ends the kernel ends everything else.
set -euo pipefail

mount -t tmpfs lab /run
mkdir /run/lab
# A copy, so that a build elsewhere cannot change the binary under a test.
cp "$LAB_BINARY" /run/lab/kafgate

printf '127.0.0.1 localhost %s\n::1 ip6-localhost\n' "$(uname -n)" >/run/lab/hosts
printf 'passwd: files\ngroup: files\nhosts: files\n' >/run/lab/nsswitch.conf
mount --bind /run/lab/hosts /etc/hosts
mount --bind /run/lab/nsswitch.conf /etc/nsswitch.conf

# On loopback a prefix makes all of its addresses local. See lab/network.py for the plan.
ip link set lo up
ip address add 10.0.0.1/24 dev lo
ip address add 10.1.0.1/16 dev lo
ip address add fd00::5/128 dev lo
# Keep outgoing connections off the ports that kafgate and the tests listen on.
echo '40000 60999' >/proc/sys/net/ipv4/ip_local_port_range

"$@"
# Without a last command of its own, bash would hand process 1 over to the one above.
exit
