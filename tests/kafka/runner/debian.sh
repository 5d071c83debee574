#!/usr/bin/env bash
# Installs packages of this machine's own Debian release, so that programs built here run among them.
# usage: debian.sh FOLDER PACKAGE...
# Leaves FOLDER/root.tar; or, if a kernel is among the packages, the disk, kernel and initrd of a guest.
set -euo pipefail
cd "$1"
shift

release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
mapfile -t sources < <(find /etc/apt/sources.list* -type f -size +0 \( -name '*.list' -o -name '*.sources' \))
# Proxies and the like. The last hook takes them out again.
apt-config dump Acquire >apt.conf
# shellcheck disable=SC2016 # mmdebstrap gives each hook the new root as $1.
mmdebstrap --quiet --variant=apt --include="$*" --aptopt="$PWD/apt.conf" \
    --dpkgopt=force-unsafe-io \
    --customize-hook='rm "$1/etc/apt/apt.conf.d/99mmdebstrap" "$1/etc/resolv.conf" "$1/etc/hostname"' \
    "$release" root.tar "${sources[@]}"
rm apt.conf
[[ $* == *linux-image* ]] || exit 0

fakeroot bash -euo pipefail -s "$(dirname "${BASH_SOURCE[0]}")/guest" <<'END'
mkdir root
tar --extract --numeric-owner --file root.tar --directory root
cp --recursive "$1/." root
sed -i "s/^root:[^:]*:/root::/" root/etc/shadow
ln -s /lib/systemd/system/systemd-networkd.service root/etc/systemd/system/multi-user.target.wants/
rm -r root/etc/systemd/system/timers.target.wants
cp root/boot/vmlinuz-* kernel
cp root/boot/initrd.img-* initrd
mke2fs -q -t ext4 -d root disk 4G
rm -rf root root.tar
END
