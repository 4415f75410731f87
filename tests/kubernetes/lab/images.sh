#!/bin/bash
# Builds the stand-in base, docker/Dockerfile on it, and the pause image. Needs the package indexes, so runs outside the lab.
set -euo pipefail
. "$(dirname "$0")/env.sh"
[ "${1:-}" = private ] || exec unshare --mount --propagation private bash "$0" private

case $LINE in
  3.3) python=3.11 pins=airflow-3.3.txt packages="apache-airflow" ;;
  # Like OpenMetadata's ingestion image: its plugin and some connectors, with the libraries of the day that it came out.
  3.1) python=3.10 pins=airflow-3.1.in packages="--exclude-newer 2026-02-25 apache-airflow[cncf-kubernetes,fab]"
       packages+=" openmetadata-managed-apis==1.12.1.0 openmetadata-ingestion[datalake-s3,iceberg,kafka,mysql,postgres]" ;;
  *) echo "LINE must be 3.3 or 3.1" >&2; exit 2 ;;
esac

bld() { TMPDIR="$LAB/tmp" buildah --root "$LAB/buildah/root" --runroot "$LAB/buildah/run" --storage-driver overlay "$@"; }
have() { bld inspect --type image "$1" >/dev/null 2>&1; }
# A build step uses the machine's package index and CAs. They are mounted, and so reach no layer.
mounted=$LAB/mounted; mkdir -p "$mounted"
cp "${PIP_CERT:-/etc/ssl/certs/ca-certificates.crt}" "$mounted/ca.crt"
cp "$(command -v uv)" "$mounted/uv"
grep -v providers-fab "$ROOT/constraints/$pins" >"$mounted/constraints.txt" # a base has an older one, or none
printf '[global]\ncert = /run/build/ca.crt\n%s\n' "${INDEX:+index-url = $INDEX}" >"$mounted/pip.conf"
chmod -R a+rX "$mounted"
build() { # image option...
  bld build --isolation chroot --pull-never --format docker -v "$mounted:/run/build:ro" \
    -v "$mounted/pip.conf:/etc/pip.conf:ro" \
    -t "$1" "${@:2}" >"$LAB/log/build.log" 2>&1 || { tail -40 "$LAB/log/build.log" >&2; exit 1; }
  echo "$1 built after ${SECONDS}s"
}

if ! have localhost/bookworm:lab; then
  TMPDIR="$LAB/tmp" mmdebstrap --quiet --variant=minbase --include=ca-certificates,dumb-init,netbase \
    --aptopt='Acquire::Check-Valid-Until "false"' bookworm "$LAB/images/rootfs.tar" /etc/apt/sources.list.d/debian.sources
  c=$(bld from scratch); bld add -q "$c" "$LAB/images/rootfs.tar" / >/dev/null
  bld commit -q --rm "$c" localhost/bookworm:lab >/dev/null
fi
base=localhost/airflow-base:$(cat "$0" "$HERE/Dockerfile.base" "$mounted/constraints.txt" | sha256sum | cut -c1-12)
if ! have "$base"; then
  rm -rf "$LAB/base"
  micromamba create -q -y --always-copy -p "$LAB/base/python" --relocate-prefix /usr/python -c conda-forge "python=$python"
  build "$base" --build-arg "PACKAGES=$packages ${INDEX:+--default-index $INDEX}" -f "$HERE/Dockerfile.base" "$LAB/base"
fi
# Straight into archives for the node, since buildah's own store would unpack them once more.
archive() { rm -f "$LAB/images/$1.tar"; echo "docker-archive:$LAB/images/$1.tar:localhost/$1:lab"; }
build "$(archive worker)" --build-arg "BASE_IMAGE=$base" --build-arg "CONNECTORS=${CONNECTORS:-}" \
  -f "$ROOT/docker/Dockerfile" "$ROOT"

c=$(bld from scratch); bld copy -q "$c" "$(command -v catatonit)" /pause >/dev/null
bld config --entrypoint '["/pause","-P"]' "$c"; bld commit -q --rm "$c" "$(archive pause)" >/dev/null
