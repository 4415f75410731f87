#!/usr/bin/env bash
# Downloads what up.sh starts, unless it is there already. Usage: STATE=dir ./install.sh
set -euo pipefail
HERE=$(cd "$(dirname "$0")" && pwd)
mkdir -p "${STATE:?set STATE to a directory for programs, data, logs and pids}"
STATE=$(cd "$STATE" && pwd)
: "${TOOLS:=$STATE/tools}"

[ -x "$TOOLS/bin/postgres" ] || micromamba create -q -y -p "$TOOLS" -c conda-forge minio-server openjdk=21 postgresql
if ! cmp -s "$HERE/pom.xml" "$STATE/pom.installed"; then
  rm -rf "$STATE/lib" "$STATE/keycloak"
  mvn -B -q -f "$HERE/pom.xml" -Dstate="$STATE" validate
  cp "$HERE/pom.xml" "$STATE/pom.installed"
fi
if ! cmp -s "$HERE/kafka/pom.xml" "$STATE/kafka/pom.installed"; then
  rm -rf "$STATE/kafka/lib"
  mvn -B -q -f "$HERE/kafka/pom.xml" -DoutputDirectory="$STATE/kafka/lib" \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
  cp "$HERE/kafka/pom.xml" "$STATE/kafka/pom.installed"
fi
