#!/usr/bin/env bash
# Starts Glue (moto) and a Hive Metastore on 127.0.0.1, and has Spark write the test tables, unless it has already.
# The tests call this. It needs the environment that ../up.sh wrote, and ../down.sh stops what it starts.
set -euo pipefail
HERE=$(cd "$(dirname "$0")" && pwd)
SPARK=${STATE:?set STATE to the directory given to ../up.sh}/spark
: "${S3_ENDPOINT:?source the env file that ../up.sh wrote}" "${GLUE_PORT:=15000}" "${HIVE_PORT:=19083}"
unset PYTHONPATH
. "$HERE/../servers.sh"

mkdir -p "$SPARK"
if ! cmp -s "$HERE/requirements.txt" "$SPARK/requirements.installed"; then
  python3 -m venv --clear "$SPARK/venv"
  "$SPARK/venv/bin/pip" install --quiet --no-compile --requirement "$HERE/requirements.txt"
  cp "$HERE/requirements.txt" "$SPARK/requirements.installed"
fi
if ! cmp -s "$HERE/pom.xml" "$SPARK/pom.installed"; then
  rm -rf "$SPARK/lib"
  mvn -B -q -f "$HERE/pom.xml" -DoutputDirectory="$SPARK/lib" -DexcludeTransitive=true \
    org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy-dependencies
  cp "$HERE/pom.xml" "$SPARK/pom.installed"
fi

# Only after Maven, which needs the certificates that the machine's own Java trusts.
[ ! -x "${TOOLS:=$STATE/tools}/bin/java" ] || export JAVA_HOME=$TOOLS/lib/jvm PATH=$TOOLS/lib/jvm/bin:$PATH

# Both catalogs live in memory, so they and the written tables start anew together.
recipe=$(cat "$HERE"/*.py "$HERE/pom.xml" "$HERE/requirements.txt" | cksum)
if running glue && running hive && [ "$recipe" = "$(cat "$SPARK/tables/recipe" 2>/dev/null)" ]; then exit; fi
stop glue; stop hive
rm -rf "$SPARK/tables"; mkdir "$SPARK/tables"; cd "$SPARK/tables"

start glue "$GLUE_PORT" "$SPARK/venv/bin/moto_server" -H 127.0.0.1 -p "$GLUE_PORT"
start hive "$HIVE_PORT" java $JVM -cp "$(echo "$SPARK"/venv/lib/*/site-packages/pyspark/jars)/*" \
  "$HERE/Metastore.java" "$HIVE_PORT" "$PWD/hive"
await glue listens "$GLUE_PORT"
await hive listens "$HIVE_PORT"

GLUE_ENDPOINT=http://127.0.0.1:$GLUE_PORT HIVE_URI=thrift://127.0.0.1:$HIVE_PORT JARS=$SPARK/lib \
  TZ=UTC SPARK_LOCAL_IP=127.0.0.1 PYSPARK_PYTHON=$SPARK/venv/bin/python PATH=$SPARK/venv/bin:$PATH \
  python "$HERE/write_tables.py" >"$STATE/spark.log" 2>&1 || { tail -40 "$STATE/spark.log" >&2; exit 1; }
echo "$recipe" >recipe
