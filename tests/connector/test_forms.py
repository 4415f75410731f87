"""What people type into the forms of a service and of its agent."""

import pytest
from metadata.generated.schema.entity.services.connections.database.customDatabaseConnection import (
    CustomDatabaseConnection,
)
from metadata.generated.schema.metadataIngestion.databaseServiceMetadataPipeline import DatabaseServiceMetadataPipeline
from metadata.generated.schema.metadataIngestion.databaseServiceQueryLineagePipeline import (
    DatabaseServiceQueryLineagePipeline,
)

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.connector.options import read_options
from airflow_provider_omgov.connector.settings import read_entry
from airflow_provider_omgov.rules.loading import load_rules

FILES = {"type": "files", "uri": "s3://open-data/x/"}
SECRET = "hunter22"


def test_options_mean_what_they_do_in_a_rules_file(tmp_path):
    (tmp_path / "rules.yaml").write_text("""
        name: platform
        sources:
          lake: {type: files, uri: "s3://open-data/x/", conn_id: minio, include: "*.csv", exclude: ["a*", "b,c"],
                 delimiter: "\\t", comment: "#", quote: "'", escape: "\\\\", header_line: 2, encoding: [utf-8, cp949],
                 column_types: {password: string}, sample: {rows: 5}, profile: true, test: false, allow_empty: true,
                 database: "2024", decimal: ","}
    """)
    typed = {
        "conn_id ": " minio\n",
        "include": "*.csv",
        "exclude": '[a*, "b,c"]',
        "delimiter": "\t",
        "comment": "#",
        "quote": "'",
        "escape": "\\",
        "header_line": "2",
        "encoding": "[utf-8, cp949]",
        "column_types": '{"password": "string"}',
        "sample": "{rows: 5}",
        "profile": "TRUE",
        "test": "false",
        "allow_empty": "true",
        "database": "2024",
        "decimal": ",",
    }
    assert read_options(FILES | typed, "lake") == load_rules(tmp_path).sources["lake"]


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({}, 'lacks "type"'),
        ({"type": "iceberg"}, 'lacks "conn_id"'),
        ({"type": "iceberg", "connId": "x"}, 'did you mean "conn_id"'),
        (FILES | {"sample": "{row: 5}"}, 'did you mean "rows"'),
        (FILES | {"sample": ""}, "sample has no value"),
        (FILES | {"exclude": "a, b"}, r"write a list as \[a, b\]"),
        (FILES | {"exclude": "[*.tmp, *.bak]"}, "connectionOptions.exclude: .*put quotes"),
        (FILES | {"uri ": "s3://other"}, '"uri" twice'),
        (FILES | {"service": "other"}, "remove the option service"),
        (FILES | {"force": "yes"}, "force must be True or False"),
        (FILES | {"shards": "4"}, "one process"),
    ],
)
def test_wrong_options_are_named(options, message):
    with pytest.raises(ConfigurationError, match=message):
        read_options(options, "lake")


@pytest.mark.parametrize(
    "options",
    [
        {"password": SECRET},
        {"awsSecretAccessKey": SECRET},
        {"credential": f"airflow:{SECRET}"},
        {"uri": f"s3://key:{SECRET}@bucket/x"},
        {"uri": f"abfs://container/x?sv=1&sig={SECRET}"},
        {"conn_id": f"aws://key:{SECRET}@"},
        {"conn_id": f"airflow:{SECRET}"},
        {"conn_id": f'{{"login": "key", "password": "{SECRET}"}}'},
        {f"token={SECRET}": ""},
    ],
)
def test_a_secret_is_refused_and_not_repeated(options):
    with pytest.raises(ConfigurationError, match="seems to hold a secret") as refusal:
        read_options(FILES | options, "lake")
    assert SECRET not in str(refusal.value)


def entry(settings, options=FILES, **fields):
    return read_entry(
        "lake", CustomDatabaseConnection(type="CustomDatabase", connectionOptions=options, **fields), settings
    )


@pytest.mark.parametrize(
    "settings",
    [
        {"markDeletedSchemas": True},
        {"markDeletedDatabases": True},
        {"threads": 4},
        {"incremental": {"enabled": True}},
        {"ownerConfig": {"default": "data"}},
        {"extractJsonSchema": True},
    ],
)
def test_a_setting_that_cannot_be_honoured_is_refused(settings):
    with pytest.raises(ConfigurationError, match=f"sets {next(iter(settings))}, but"):
        entry(DatabaseServiceMetadataPipeline(**settings))


def test_an_untouched_form_is_accepted():
    groups = {"incremental": {"enabled": False, "lookbackDays": 7}, "ownerConfig": {"enableInheritance": True}}
    assert entry(DatabaseServiceMetadataPipeline(**DatabaseServiceMetadataPipeline().model_dump() | groups))


def test_other_agents_stray_fields_and_contradictions_are_refused():
    with pytest.raises(ConfigurationError, match="only as a metadata agent"):
        entry(DatabaseServiceQueryLineagePipeline())
    with pytest.raises(ConfigurationError, match='has the field "hostPort"'):
        entry(DatabaseServiceMetadataPipeline(), hostPort="lake")
    for key in ("owner_property", "owner_property\u200b"):  # as pasted
        with pytest.raises(ConfigurationError, match="includeOwners is off"):
            entry(DatabaseServiceMetadataPipeline(), {"type": "iceberg", "conn_id": "lake", key: "team"})
