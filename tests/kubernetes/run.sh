#!/usr/bin/env bash
# Builds the image, starts a node and the test lakehouse, runs a command beside them, and stops all. Usage: run.sh command...
set -euo pipefail
. "$(dirname "$0")/lab/env.sh"
[ "$(id -u)" = 0 ] && [ -d /sys/fs/cgroup/memory ] || { echo "This needs root and cgroup v1: see its README." >&2; exit 2; }
export STATE=$LAB/lakehouse TOOLS=${TOOLS:-$ROOT/.lakehouse/tools}
"$ROOT/tests/lakehouse/install.sh"
"$HERE/tools.sh"
"$HERE/images.sh"
"$HERE/namespaces.sh"
trap '"$HERE/down.sh"' EXIT
"$HERE/cluster.sh"
[ "$LINE" != 3.1 ] || "$HERE/mysql.sh"
in_net env -C "$PWD" "$ROOT/tests/lakehouse/run.sh" "$@"
