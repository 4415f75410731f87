"""A source on its way through Airflow: it stays what it is, and shows no secret."""

from dataclasses import asdict, dataclass, field, replace

import pytest
from airflow.sdk import DAG

from airflow_provider_omgov import CsvSource, FileSource, IcebergSource
from airflow_provider_omgov.extending import ConfigurationError, Source
from airflow_provider_omgov.operators import IngestTablesOperator
from airflow_provider_omgov.runtime.sources import open_reader
from airflow_provider_omgov.sources.custom.checked import CheckedReader
from airflow_provider_omgov.spec.jobs import IngestSpec
from airflow_provider_omgov.spec.secret_fields import secrets_in

PLACE = {"service": "s", "uri": "s3://bucket/"}
BUILT_IN = [
    CsvSource(**PLACE),
    FileSource(**PLACE),
    FileSource(**PLACE, formats=["csv"]),
    IcebergSource(service="s", conn_id="c"),
]


@dataclass(frozen=True)
class Login:
    user: str
    pwd: str


@dataclass(frozen=True, kw_only=True)
class ApiSource(Source):
    uri: str
    token_conn_id: str = "shown"
    api_key: object = None
    pin: str = field(default="", repr=False)
    options: object = None


def read(source):
    return IngestSpec(claimant="c", source=source).source


@pytest.mark.parametrize("source", BUILT_IN)
def test_a_dict_of_its_fields_is_the_same_source(source):
    assert read(asdict(source)) == source


def test_a_dict_with_only_a_uri_is_a_csv_source_as_released():
    assert read(PLACE) == CsvSource(**PLACE)
    assert read({**PLACE, "formats": []}) == FileSource(**PLACE, formats=[])


@pytest.mark.parametrize("source", [*BUILT_IN, ApiSource(**PLACE, options={"day": "{{ 'x' }}"})])
def test_mapping_and_rendering_keep_its_class(source):
    templated = replace(source, service="{{ params.service }}")
    with DAG("d"):
        tasks = IngestTablesOperator.partial(task_id="t").expand(source=[templated])
    task = tasks.unmap({"source": templated})
    task.render_template_fields({"params": {"service": "s"}})
    rendered = replace(source, options={"day": "x"}) if isinstance(source, ApiSource) else source
    assert task.read_spec().source == rendered


@pytest.mark.parametrize(
    "given",
    [
        {"api_key": "hunter2"},
        {"pin": "hunter2"},
        {"uri": "db://me:hunter2@host/x"},
        {"uri": "https://host:80/x?sig=hunter2&by=me@host"},
        {"uri": "host=h password=hunter2"},
        {"options": {"headers": [{"Authorization": "hunter2"}]}},
        {"uri": "host=h password='hunter2' user=me"},
        {"uri": "Server=h;PWD={hunter2}"},
        {"uri": "https://host/x?secret_key=hunter2"},
        {"options": {"auth": ["hunter2"], "Cookie": "hunter2", "db_pass": "hunter2", "author": "me", "passes": "2"}},
        {"options": Login("me", "hunter2")},
    ],
)
def test_a_secret_is_not_shown(given):
    source = ApiSource(**PLACE | given)
    assert "hunter2" not in f"{source} {[source]}"
    assert "token_conn_id='shown'" in repr(source)
    assert set(secrets_in(source)) == {"hunter2"}


@pytest.mark.parametrize("text", ["password='a hunter2'", 'Password = "a;hunter2"', "PWD={a;hunter2};UID=me"])
def test_a_quoted_password_is_hidden_whole(text):
    assert "hunter2" not in repr(ApiSource(service="s", uri=text))


@pytest.mark.parametrize(
    ("one", "other", "is_same"),
    [
        ({"options": {"port": 1, "only": ["a"]}}, {"options": {"only": ("a",), "port": "1"}}, True),
        ({"options": {"auth": ("me", "old")}}, {"options": {"auth": ("me", "new")}}, True),
        ({"pin": "host=a password=old"}, {"pin": "host=a password=new"}, True),
        ({"pin": "1234"}, {"pin": "5678"}, True),
        ({"pin": "host=a password=x"}, {"pin": "host=b password=x"}, False),
        ({"pin": {"host": "a", "password": "x"}}, {"pin": {"host": "b", "password": "x"}}, False),
        *(
            ({"options": {name: "eu"}}, {"options": {name: "us"}}, False)
            for name in ("secret_name", "credentials_file", "tokenizer", "auth_url")
        ),
    ],
)
def test_what_it_reads_tells_it_from_another_and_no_secret_does(one, other, is_same):
    assert (
        CheckedReader(ApiSource(**PLACE, **one)).origin == CheckedReader(ApiSource(**PLACE, **other)).origin
    ) is is_same


def test_settings_outside_its_fields_are_refused():
    def reader(self): ...

    with pytest.raises(TypeError, match="Own has an __init__"):
        type("Own", (Source,), {"__init__": lambda self, region="eu": None, "reader": reader})
    assert dataclass(frozen=True, slots=True)(type("Slim", (Source,), {"reader": reader}))


def test_a_source_with_no_reader_says_so():
    with pytest.raises(ConfigurationError, match="ApiSource has no reader"):
        open_reader(ApiSource(**PLACE))
