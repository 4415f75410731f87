#!/usr/bin/env bash
# Runs a command with OPENMETADATA_URL set to another environment's sandbox. Usage: across.sh path/to/omgov command...
set -euo pipefail
coproc SANDBOX { exec "$1" sandbox --port 0; }
trap 'kill "$SANDBOX_PID"' EXIT
until [ "${label:-}" = URL: ]; do read -r label OPENMETADATA_URL <&"${SANDBOX[0]}"; done
export OPENMETADATA_URL
"${@:2}"
