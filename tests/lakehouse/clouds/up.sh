#!/usr/bin/env bash
# Starts emulators of Azure Blob Storage and Google Cloud Storage on 127.0.0.1, unless they run already.
# The tests call this. ../down.sh stops what it starts.
set -euo pipefail
HERE=$(cd "$(dirname "$0")" && pwd)
CLOUDS=${STATE:?set STATE to the directory given to ../up.sh}/clouds
: "${AZURE_PORT:=11000}" "${GCS_PORT:=14443}"
AZURITE=azurite@3.37.0 GCS=gcp-storage-emulator==2026.7.19
unset PYTHONPATH
. "$HERE/../servers.sh"

mkdir -p "$CLOUDS"
if [ "$AZURITE $GCS" != "$(cat "$CLOUDS/installed" 2>/dev/null)" ]; then
  stop azurite; stop gcs
  npm install --prefix "$CLOUDS/azurite" --ignore-scripts --no-audit --no-fund --no-package-lock --loglevel=error \
    "$AZURITE" >/dev/null &
  npm=$!
  python3 -m venv --clear "$CLOUDS/venv"
  "$CLOUDS/venv/bin/pip" install --quiet --no-compile "$GCS"
  wait "$npm"
  echo "$AZURITE $GCS" >"$CLOUDS/installed"
fi

cd "$CLOUDS"
start azurite "$AZURE_PORT" env AZURITE_ACCOUNTS="lakehouse:$(printf lakehouse-secret | base64)" \
  node azurite/node_modules/azurite/dist/src/blob/main.js --blobHost 127.0.0.1 --blobPort "$AZURE_PORT" \
  --inMemoryPersistence --disableTelemetry --skipApiVersionCheck --silent
start gcs "$GCS_PORT" venv/bin/gcp-storage-emulator start --host=127.0.0.1 --port="$GCS_PORT" --in-memory --quiet
await azurite listens "$AZURE_PORT"
await gcs listens "$GCS_PORT"
