"""One local Spark session, with an Iceberg catalog of each kind. It runs in Spark's own environment."""

import os
from pathlib import Path

from pyspark.sql import SparkSession

FOLDER = Path.cwd()
MINIO = {
    "io-impl": "org.apache.iceberg.aws.s3.S3FileIO",
    "s3.endpoint": os.environ["S3_ENDPOINT"],
    "s3.path-style-access": "true",
    "client.region": "us-east-1",
}
CATALOGS = {
    "sql": {
        "type": "jdbc",
        "uri": f"jdbc:sqlite:{FOLDER}/catalog.db?synchronous=OFF",
        "clients": "1",
        "jdbc.schema-version": "V1",
        "warehouse": f"file://{FOLDER}/sql",
    },
    "rest": {
        "type": "rest",
        "uri": os.environ["CATALOG_URI"],
        "rest.auth.type": "oauth2",
        "credential": "airflow:airflow-secret",
        "oauth2-server-uri": os.environ["TOKEN_URL"],
        "token-exchange-enabled": "false",
        "scope": "lakekeeper",
        "warehouse": "minio-iceberg",
        "rest-metrics-reporting-enabled": "false",
        **MINIO,
    },
    "glue": {"type": "glue", "glue.endpoint": os.environ["GLUE_ENDPOINT"], "warehouse": "s3://warehouse/glue", **MINIO},
    "spark_catalog": {"type": "hive", "uri": os.environ["HIVE_URI"]},
    "hive": {"type": "hive", "uri": os.environ["HIVE_URI"]},
}
EXTENSIONS = (
    "org.apache.iceberg.spark.extensions.IcebergSparkSessionExtensions",
    "io.delta.sql.DeltaSparkSessionExtension",
)


def start():
    settings = {
        "spark.driver.extraClassPath": f"{os.environ['JARS']}/*",
        # With only the quick compiler, the code cache is 48 MB by default, which Spark can fill.
        "spark.driver.extraJavaOptions": (
            "-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -XX:ReservedCodeCacheSize=256m -Duser.timezone=UTC"
        ),
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "1",
        "spark.sql.adaptive.enabled": "false",
        "spark.sql.codegen.wholeStage": "false",  # compiling takes longer than these few rows do
        "spark.sql.session.timeZone": "UTC",
        "spark.sql.catalogImplementation": "hive",
        "spark.sql.warehouse.dir": f"file://{FOLDER}/hive",
        "spark.sql.extensions": ",".join(EXTENSIONS),
        "spark.databricks.delta.snapshotPartitions": "1",
        "spark.hadoop.hive.metastore.uris": os.environ["HIVE_URI"],
        "spark.hadoop.iceberg.engine.hive.lock-enabled": "false",
    }
    for name, properties in CATALOGS.items():
        kind = "SparkSessionCatalog" if name == "spark_catalog" else "SparkCatalog"
        settings[f"spark.sql.catalog.{name}"] = f"org.apache.iceberg.spark.{kind}"
        for key, value in (properties | {"cache-enabled": "false"}).items():
            settings[f"spark.sql.catalog.{name}.{key}"] = value
    return SparkSession.builder.master("local[1]").config(map=settings).getOrCreate()
