#!/usr/bin/env bash
# Starts Glue (moto) and a Hive Metastore on 127.0.0.1, and has Spark write the test tables, unless it has already.
# The tests call this. It needs the environment that ../up.sh wrote, and ../down.sh stops what it starts.
set -euo pipefail
HERE=$(cd "$(dirname "$0")" && pwd)
SPARK=${STATE:?set STATE to the directory given to ../up.sh}/spark
: "${S3_ENDPOINT:?source the env file that ../up.sh wrote}" "${GLUE_PORT:=15000}" "${HIVE_PORT:=19083}"
unset PYTHONPATH
. "$HERE/../servers.sh"
. "$HERE/install.sh"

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
