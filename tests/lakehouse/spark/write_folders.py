"""Has Spark write Delta tables and plain folders into `lake/`, with no catalog."""

from rows import EVERY_TYPE, VARIANTS, contents, numbered
from session import FOLDER

LAKE = FOLDER / "lake"
ODD_TEXTS = "SELECT * FROM VALUES (1, 'a b/c=d%20+'), (2, '역:#?'), (3, NULL), (4, 'null') AS t(id, part)"
VECTORS = {"enableDeletionVectors": "true"}


def write_folders(spark):
    """Return what Spark reads from each folder, by its name."""
    spark.conf.set("spark.sql.catalog.spark_catalog", "org.apache.spark.sql.delta.catalog.DeltaCatalog")
    spark._jsparkSession.sessionState().catalogManager().reset()
    return dict(_delta_tables(spark)) | dict(_plain_folders(spark))


def _delta_tables(spark):
    def table(name, query, *steps, clauses="", **properties):
        path = f"delta.`{LAKE}/delta_{name}`"
        listed = ", ".join(f"'delta.{key}' = '{value}'" for key, value in {"appendOnly": "false", **properties}.items())
        spark.sql(f"CREATE TABLE {path} USING delta {clauses} TBLPROPERTIES ({listed}) AS {query}")
        for step in steps:
            spark.sql(step.replace("{t}", path))
        return f"delta_{name}", contents(spark.sql(f"SELECT * FROM {path}"))

    yield table("types", EVERY_TYPE, clauses="COMMENT 'Every type'")
    partition = "PARTITIONED BY (flag, big, ratio, real, price, wide, txt, day, moment, local)"
    yield table("typed_partitions", EVERY_TYPE, clauses=partition)
    yield table("odd_partitions", ODD_TEXTS, clauses="PARTITIONED BY (part)")
    yield table("variants", VARIANTS)
    for setting in ("writeShredding.enabled", "inferShreddingSchema"):
        spark.conf.set(f"spark.sql.variant.{setting}", "true")
    yield table("shredded", f"SELECT * FROM ({VARIANTS}) WHERE id IN (1, 2, 6, 10)", enableVariantShredding="true")

    spark.conf.set("spark.databricks.delta.checkpoint.partSize", "2")
    yield table(
        "vectors",
        numbered(0, 3000),
        "DELETE FROM {t} WHERE id % 3 = 0",
        "UPDATE {t} SET txt = 'new' WHERE id % 10 = 2",
        "MERGE INTO {t} t USING (SELECT explode(array(5, 7, 9)) AS id) s ON t.id = s.id "
        "WHEN MATCHED AND s.id = 7 THEN DELETE WHEN MATCHED THEN UPDATE SET txt = 'merged' "
        "WHEN NOT MATCHED THEN INSERT (id, txt, part) VALUES (s.id, 'added', 2)",
        clauses="PARTITIONED BY (part)",
        checkpointInterval=2,
        enableChangeDataFeed="true",
        **VECTORS,
    )
    spark.conf.unset("spark.databricks.delta.checkpoint.partSize")
    yield table(
        "v2_checkpoint",
        numbered(0, 30),
        "INSERT INTO {t} " + numbered(30, 40),
        "DELETE FROM {t} WHERE id % 4 = 0",
        "OPTIMIZE {t}",
        checkpointInterval=2,
        checkpointPolicy="v2",
        **VECTORS,
    )
    first = (
        "SELECT 1 AS id, 0.5F AS ratio, 1.5BD AS price, DATE'2025-01-04' AS day, 'old' AS txt, 'p' AS part, "
        "named_struct('x', 1, 'y', 'a') AS point, array(named_struct('x', 1)) AS points"
    )
    yield table(
        "mapped_by_name",
        first,
        "ALTER TABLE {t} SET TBLPROPERTIES ('delta.columnMapping.mode' = 'name')",
        "ALTER TABLE {t} ALTER COLUMN id TYPE DECIMAL(20, 1), ratio TYPE DOUBLE, price TYPE DECIMAL(20, 3), "
        "day TYPE TIMESTAMP_NTZ, point.x TYPE DOUBLE",
        "ALTER TABLE {t} DROP COLUMN txt",
        "ALTER TABLE {t} ADD COLUMNS (txt STRING COMMENT 'A new one' FIRST, point.z DATE)",
        "ALTER TABLE {t} RENAME COLUMN points.element.x TO `x 1`",
        "ALTER TABLE {t} RENAME COLUMN part TO `부분`",
        "INSERT INTO {t} VALUES ('new', 2, 0.1, 2.5, TIMESTAMP_NTZ'2025-01-04 05:06:07', 'q', "
        "(2, 'b', DATE'2025-01-04'), array(named_struct('x 1', 2)))",
        clauses="PARTITIONED BY (part)",
        **{"enableTypeWidening": "true", "feature.timestampNtz": "supported"},
    )
    yield table(
        "mapped_by_id",
        EVERY_TYPE,
        "ALTER TABLE {t} RENAME COLUMN nested.tags TO labels",
        clauses="PARTITIONED BY (day)",
        **{"columnMapping.mode": "id", "enableIcebergCompatV2": "true"},
    )


def _plain_folders(spark):
    """Each format has a partitioned folder, and each but CSV one whose later part adds a column."""
    for format in ("parquet", "orc", "avro", "json", "csv"):
        frames = {"partitioned": [numbered(0, 300)], "odd_partitions": [ODD_TEXTS]}
        if format != "csv":
            frames["evolved"] = [numbered(0, 3), f"SELECT *, named_struct('x', id) AS more FROM ({numbered(3, 6)})"]
        if format not in ("json", "csv"):
            frames["types"] = [f"SELECT * EXCEPT (by_number) FROM ({EVERY_TYPE})" if format == "avro" else EVERY_TYPE]
        for name, queries in frames.items():
            path, partition = f"{LAKE}/{format}_{name}", ["part"] * ("partition" in name)
            for frame in map(spark.sql, queries):
                frame.write.save(path, format, "append", partition, header=True)
            yield f"{format}_{name}", contents(spark.read.load(path, format, frame.schema, header=True))
