#!/bin/bash
# Installs the programs that build images and run the node.
set -euo pipefail
. "$(dirname "$0")/env.sh"
packages=(buildah containerd runc mmdebstrap catatonit iproute2 procps openssl curl)
if ! dpkg -s "${packages[@]}" >/dev/null 2>&1; then
  apt-get update -qq
  DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${packages[@]}" >"$LAB/log/apt.log"
fi
# Keep Kubernetes pinned: Debian's containerd and this etcd are old.
[ -x "$LAB/env/bin/kubelet" ] || micromamba create -q -y -p "$LAB/env" -c conda-forge \
  kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd=3.4.16
[ "$LINE" != 3.1 ] || [ -x "$LAB/mysqld/bin/mysqld" ] || micromamba create -q -y -p "$LAB/mysqld" -c conda-forge mysql-server=8.4
