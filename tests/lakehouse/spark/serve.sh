#!/usr/bin/env bash
# Starts a Spark Connect server on 127.0.0.1, unless it runs already. Its catalog `lake` is $STATE/spark/lake/catalog.db.
# The tests call this, and ../down.sh stops it.
set -euo pipefail
HERE=$(cd "$(dirname "$0")" && pwd)
SPARK=${STATE:?set STATE to the directory given to ../up.sh}/spark
: "${CONNECT_PORT:=15002}"
unset PYTHONPATH
. "$HERE/../servers.sh"
. "$HERE/install.sh"

running connect && exit
rm -rf "$SPARK/lake"; mkdir "$SPARK/lake"; cd "$SPARK/lake"
settings=(
  connect.grpc.binding.address=127.0.0.1 connect.grpc.binding.port="$CONNECT_PORT" connect.authenticate.token=spark-secret
  driver.host=127.0.0.1 driver.bindAddress=127.0.0.1 ui.enabled=false
  sql.catalog.lake=org.apache.iceberg.spark.SparkCatalog sql.catalog.lake.type=jdbc sql.catalog.lake.clients=1
  sql.catalog.lake.uri="jdbc:sqlite:$PWD/catalog.db" sql.catalog.lake.jdbc.schema-version=V1 sql.catalog.lake.warehouse="file://$PWD"
  # Compiling and planning take longer than these few rows do.
  sql.shuffle.partitions=1 sql.adaptive.enabled=false sql.codegen.wholeStage=false sql.codegen.factoryMode=NO_CODEGEN
  sql.iceberg.vectorization.enabled=false # that reader fails on PyArrow's booleans
  # A server's own settings must not change an answer.
  sql.session.timeZone=Asia/Seoul sql.ansi.enabled=false sql.parser.escapedStringLiterals=true
)
export SPARK_LOCAL_IP=127.0.0.1 PATH=$SPARK/venv/bin:$PATH
start connect "$CONNECT_PORT" spark-submit --master 'local[1]' --driver-class-path "$SPARK/lib/*" \
  --driver-java-options "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -Djava.net.preferIPv4Stack=true" \
  "${settings[@]/#/--conf=spark.}" --class org.apache.spark.sql.connect.service.SparkConnectServer spark-internal
await connect listens "$CONNECT_PORT"
