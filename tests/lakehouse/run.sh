#!/usr/bin/env bash
# Starts the servers, runs a command with their addresses in its environment, and stops them. Usage: run.sh command...
set -euo pipefail
HERE=$(cd "$(dirname "$0")" && pwd)
export STATE=${STATE:-$HERE/../../.lakehouse}
trap '"$HERE/down.sh"' EXIT
"$HERE/up.sh"
. "$STATE/env"
"$@"
