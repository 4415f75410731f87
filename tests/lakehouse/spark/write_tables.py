"""Has Spark write the test tables, and saves what Spark itself reads from each in `written.json`."""

import json
import os
import random
import uuid

import boto3
from rows import EVERY_TYPE, VARIANTS, contents, numbered
from session import FOLDER, start
from write_folders import write_folders

spark = start()
sql = spark.sql
NAMESPACE = f"spark_{uuid.uuid4().hex[:8]}"  # the REST catalog and MinIO outlive these tables
FORMATS = ("parquet", "orc", "avro")
MERGE_ON_READ = {f"write.{command}.mode": "merge-on-read" for command in ("delete", "update", "merge")}
written = {}


def create(name, query, version=2, format="parquet", partition="", catalog="sql", properties=None):
    table = f"{catalog}.{NAMESPACE}.{name}"
    given = {"format-version": version, "write.format.default": format, **(properties or {})}
    listed = ", ".join(f"'{key}' = '{value}'" for key, value in given.items())
    partitioned = f"PARTITIONED BY ({partition})" if partition else ""
    sql(f"CREATE TABLE {table} USING iceberg {partitioned} TBLPROPERTIES ({listed}) AS {query}")
    return table


def call(procedure, table, arguments=""):
    sql(f"CALL {table.partition('.')[0]}.system.{procedure}(table => '{table}'{arguments and ', '}{arguments})")


def java_table(table):
    return spark._jvm.org.apache.iceberg.spark.Spark3Util.loadIcebergTable(spark._jsparkSession, table)


def record(table, **more):
    catalog, _, name = table.split(".")
    written[f"{catalog}.{name}"] = contents(spark.table(table)) | more


def every_type():
    for version, format in zip((1, 2, 3) * 3, sorted(FORMATS * 3), strict=True):
        record(create(f"types_v{version}_{format}", EVERY_TYPE, version, format))
    partition = "flag, price, txt, day, moment, local, ratio, bin, bucket(4, id), truncate(2, big)"
    record(create("types_partitioned", EVERY_TYPE, partition=partition))


def codecs():
    usual = {
        "parquet": ("uncompressed", "snappy", "gzip", "zstd", "lz4", "lz4_raw"),
        "orc": ("none", "snappy", "zlib", "zstd", "lz4", "lzo"),
        "avro": ("uncompressed", "snappy", "gzip", "zstd"),
    }
    for format, names in usual.items():
        table = create(f"codecs_{format}", numbered(0, 0), format=format)
        for number, codec in enumerate(names):
            change = java_table(table).updateProperties().set(f"write.{format}.compression-codec", codec)
            if format == "avro":
                change.set("write.manifest.compression-codec", codec)
            change.commit()
            sql(f"INSERT INTO {table} {numbered(100 * number, 100 * number + 100)}")
        record(table)


def delete_equal(table, format, ids):
    """Spark writes no equality deletes, so Iceberg's Java library does, as it does for Flink."""
    iceberg, loaded = spark._jvm.org.apache.iceberg, java_table(table)
    key = loaded.schema().select(["id"])
    key_ids = spark.sparkContext._gateway.new_array(spark._jvm.int, 1)
    key_ids[0] = key.findField("id").fieldId()
    factory = iceberg.data.GenericFileWriterFactory.Builder(loaded).deleteFileFormat(
        iceberg.FileFormat.fromString(format)
    )
    output = loaded.io().newOutputFile(f"{loaded.location()}/data/{uuid.uuid4()}.{format}")
    writer = (
        factory.equalityFieldIds(key_ids)
        .equalityDeleteRowSchema(key)
        .build()
        .newEqualityDeleteWriter(iceberg.encryption.EncryptedFiles.plainAsEncryptedOutput(output), loaded.spec(), None)
    )
    for value in ids:
        row = iceberg.data.GenericRecord.create(key)
        row.setField("id", value)
        writer.write(row)
    writer.close()
    loaded.newRowDelta().addDeletes(writer.toDeleteFile()).commit()


def deletes():
    for format in FORMATS:
        table = create(f"deletes_{format}", numbered(0, 3000), format=format, properties=MERGE_ON_READ)
        sql(f"DELETE FROM {table} WHERE id % 7 = 0")
        delete_equal(table, format, [1, 2, 2999, 3001])
        sql(f"INSERT INTO {table} {numbered(2, 4)}")
        record(table)
    table = create("vectors", numbered(0, 20_000), 3, partition="part", properties=MERGE_ON_READ)
    sql(f"DELETE FROM {table} WHERE id % 3 = 0")
    sql(f"UPDATE {table} SET txt = 'new' WHERE id % 10 = 2")  # one file gets a new vector, and one keeps its old one
    record(table)


def upgraded():
    table = create("upgraded", numbered(0, 20), 1, partition="part", properties=MERGE_ON_READ)
    sql(f"ALTER TABLE {table} DROP PARTITION FIELD part")
    for version in (2, 3):
        sql(f"ALTER TABLE {table} SET TBLPROPERTIES ('format-version' = '{version}')")
        sql(f"INSERT INTO {table} {numbered(20 * version, 20 * version + 10)}")
        sql(f"DELETE FROM {table} WHERE id % 5 = {version}")
    record(table)


def evolved():
    first = "SELECT 1 AS id, 0.5F AS ratio, 1.5BD AS price, 'old' AS txt, named_struct('x', 1, 'y', 'a') AS point"
    for format in FORMATS:
        table = create(f"evolved_{format}", first, format=format, partition="id")
        for change in (
            "ALTER COLUMN id TYPE BIGINT",
            "ALTER COLUMN ratio TYPE DOUBLE",
            "ALTER COLUMN price TYPE DECIMAL(20, 1)",
            "DROP COLUMN txt",
            "ADD COLUMNS (txt STRING FIRST, point.z DATE)",
            "RENAME COLUMN point.x TO `x 1`",
            "RENAME COLUMN price TO `가격`",
            "ADD PARTITION FIELD truncate(1, txt)",
        ):
            sql(f"ALTER TABLE {table} {change}")
        sql(f"INSERT INTO {table} VALUES ('new', 5000000000, 0.1, 2.5, (2, 'b', DATE'2025-01-04'))")
        record(table)


def variants():
    for format in ("parquet", "avro"):  # Spark cannot write them to ORC
        record(create(f"variants_{format}", VARIANTS, 3, format))
    seeded = random.Random(0)
    objects = [
        {"n": number, "at": {"x": number / 4, "tags": ["a"] * (number % 3)}, "any": any_json(seeded, 3)}
        | {f"key {key}": key for key in range(300 * (number == 7))}  # past 255, counts and ids take more bytes
        for number in range(60)
    ]
    texts = (json.dumps(each).encode().hex() for each in objects)
    values = ", ".join(f"({number}, parse_json(string(X'{text}')))" for number, text in enumerate(texts, start=100))
    query = f"SELECT id, '' AS txt, v, named_struct('inner', v) AS held FROM VALUES {values}, (0, NULL) AS t(id, v)"
    record(create("variants_shredded", query, 3, properties={"write.parquet.shred-variants": "true"}))


def any_json(seeded, depth):
    kinds = [
        None,
        True,
        seeded.randint(-(10**20), 10**20) >> seeded.randrange(64),
        '역"\n' * seeded.randrange(30),
        0.25,
    ]
    if depth:
        kinds += [[any_json(seeded, depth - 1) for _ in range(seeded.randrange(3))]] * 2
        kinds += [{key: any_json(seeded, depth - 1) for key in seeded.sample("ab역", seeded.randrange(3))}] * 2
    return seeded.choice(kinds)


def migrated():
    """Files that Spark wrote as plain Hive tables, so they have no field ids, and no partition column."""
    for format in FORMATS:
        beyond_spark = "local, by_number" + (", moment, nested" if format == "orc" else "")
        query = f"SELECT * EXCEPT ({beyond_spark}), 'p' AS part FROM ({EVERY_TYPE})"
        plain = f"spark_catalog.{NAMESPACE}.migrated_{format}"
        sql(f"CREATE TABLE {plain} USING {format} PARTITIONED BY (part) LOCATION '{FOLDER}/{format}' AS {query}")
        added = create(f"added_{format}", f"{query} LIMIT 0", partition="part")
        call("add_files", added, f"source_table => '{plain}'")
        sql(f"ALTER TABLE {added} RENAME COLUMN txt TO renamed")
        record(added)
        call("migrate", plain, "drop_backup => true")
        record(plain.replace("spark_catalog", "hive"))


def histories():
    """Each table gets rows, then something else happens. The times of its commits are saved too."""

    def history(name, *steps, **options):
        table = create(f"history_{name}", numbered(0, 10), **options)
        sql(f"INSERT INTO {table} {numbered(10, 20)}")
        before = java_table(table).currentSnapshot()
        for step in steps:
            sql(step.format(t=table, before=before.snapshotId()))
        last = java_table(table).currentSnapshot()
        record(table, before=before.timestampMillis(), last=last.timestampMillis())

    more = "INSERT INTO {t} " + numbered(20, 30)
    compact = "CALL sql.system.rewrite_data_files(table => '{t}', options => map('rewrite-all', 'true'))"
    expire = "CALL sql.system.expire_snapshots(table => '{t}', older_than => TIMESTAMP'2999-01-01', retain_last => 1)"
    history("empty_append", "INSERT INTO {t} " + numbered(0, 0))
    history("all_deleted", "DELETE FROM {t}")
    history("all_deleted_by_position", "DELETE FROM {t} WHERE id % 1 = 0", properties=MERGE_ON_READ)
    history("overwritten_with_nothing", "INSERT OVERWRITE {t} " + numbered(0, 0))
    history("some_deleted", "DELETE FROM {t} WHERE id % 3 = 0")
    history("some_deleted_by_position", "DELETE FROM {t} WHERE id % 3 = 0", version=3, properties=MERGE_ON_READ)
    history("new_rows_deleted", more, "DELETE FROM {t} WHERE id >= 20")
    history("new_rows_deleted_and_compacted", more, "DELETE FROM {t} WHERE id >= 20", compact)
    history("compacted_and_new_rows_deleted", more, compact, "DELETE FROM {t} WHERE id >= 20")
    history("old_rows_deleted_and_compacted", "DELETE FROM {t} WHERE id < 15", compact)
    history("rolled_back", more, "CALL sql.system.rollback_to_snapshot('{t}', {before})")
    history("compacted", compact, "CALL sql.system.rewrite_manifests('{t}')")
    history("compacted_and_expired", compact, expire)
    forgetful = {"write.metadata.delete-after-commit.enabled": "true", "write.metadata.previous-versions-max": "1"}
    note = "COMMENT ON TABLE {t} IS 'One more metadata file'"
    history("compacted_and_forgotten", compact, expire, note, properties=forgetful)
    history("some_deleted_and_expired", "DELETE FROM {t} WHERE id % 3 = 0", expire)
    history("on_a_branch", "ALTER TABLE {t} CREATE BRANCH audit", "INSERT INTO {t}.branch_audit " + numbered(20, 30))
    history("appended", more)
    history("updated", "UPDATE {t} SET txt = '역 1' WHERE id = 3")
    history("overwritten_with_fewer", "INSERT OVERWRITE {t} " + numbered(18, 23))
    history("reloaded_within_range", "INSERT OVERWRITE {t} VALUES (0, '역 0', 0), (5, '역 6', 1)")
    history(
        "merged_into_fewer",
        "MERGE INTO {t} t USING (SELECT explode(array(5, 7)) AS id) s ON t.id = s.id "
        "WHEN MATCHED AND s.id = 7 THEN DELETE WHEN MATCHED THEN UPDATE SET txt = '역 6'",
    )
    for format in FORMATS:
        table = create(f"copied_{format}", EVERY_TYPE, format=format)
        before = java_table(table).currentSnapshot().timestampMillis()
        sql(f"DELETE FROM {table} WHERE id = 3")
        record(table, before=before)


def other_catalogs():
    record(create("v1", numbered(0, 120), 1, partition="part", catalog="rest"))
    for version in (2, 3):
        query = numbered(0, 150 * version)
        if version == 3:
            query = f"""SELECT *, parse_json(concat('{{"n":', id, '}}')) AS v FROM ({query})"""
        table = create(f"v{version}", query, version, catalog="rest", properties=MERGE_ON_READ)
        sql(f"DELETE FROM {table} WHERE id % 4 = 0")
        record(table)
    for catalog in ("glue", "hive"):
        record(
            create("v1", numbered(0, 5), 1, catalog=catalog, properties={"write.metadata.compression-codec": "gzip"})
        )
    record(create("variants", VARIANTS, 3, catalog="glue"))
    for catalog in ("sql", "hive"):
        sql(f"CREATE VIEW {catalog}.{NAMESPACE}.iceberg_view COMMENT 'One row' AS SELECT 1 AS one")
    sql(f"CREATE TABLE spark_catalog.{NAMESPACE}.plain_table (id INT) USING parquet")
    spark.conf.unset("spark.sql.catalog.spark_catalog")  # or this would be an Iceberg view too
    spark._jsparkSession.sessionState().catalogManager().reset()
    sql(f"CREATE VIEW spark_catalog.{NAMESPACE}.plain_view AS SELECT 1 AS one")
    glue = boto3.client("glue", endpoint_url=os.environ["GLUE_ENDPOINT"])
    for name, kind in (("plain_table", "EXTERNAL_TABLE"), ("plain_view", "VIRTUAL_VIEW")):
        glue.create_table(DatabaseName=NAMESPACE, TableInput={"Name": name, "TableType": kind})


for catalog in ("sql", "rest", "glue", "hive"):
    sql(f"CREATE NAMESPACE {catalog}.{NAMESPACE} COMMENT 'Written by Spark'")
for write in (every_type, codecs, deletes, upgraded, evolved, variants, migrated, histories, other_catalogs):
    write()

addresses = {"glue": os.environ["GLUE_ENDPOINT"], "hive": os.environ["HIVE_URI"]}
everything = {"namespace": NAMESPACE, **addresses, "tables": written, "folders": write_folders(spark)}
(FOLDER / "written.json").write_text(json.dumps(everything))
