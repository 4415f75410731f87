#!/usr/bin/env bash
# Runs a command with OPENMETADATA_URL set to another environment's sandbox. Usage: across.sh path/to/omgov command...
set -euo pipefail
coproc SANDBOX { exec "$1" sandbox --port 0; }
trap 'kill "$SANDBOX_PID"' EXIT
read -r first_line <&"${SANDBOX[0]}"
OPENMETADATA_URL=$(grep -o 'http://127.0.0.1:[0-9]*' <<<"$first_line")
export OPENMETADATA_URL
"${@:2}"
