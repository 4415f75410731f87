"""Delegated access to real MinIO. The reference catalog neither vends nor signs, so the fake one does."""

import json
import logging
import random
import uuid

import boto3
import pytest
from botocore.auth import S3SigV4Auth
from botocore.awsrequest import AWSRequest
from botocore.credentials import Credentials

from airflow_provider_omgov.common.errors import SourceError
from tests.sources.iceberg.builder import TableBuilder, field
from tests.sources.iceberg.fake_catalog import error
from tests.sources.iceberg.reading import only_table, printed
from tests.support import lake

pytestmark = pytest.mark.stack
BAD_KEYS = {
    "s3.access-key-id": "expired-id",
    "s3.secret-access-key": "expired-key",
    "s3.session-token": "expired-token",
}
SIGNING = {"s3.signer": "S3V4RestSigner", "s3.signer.endpoint": "v1/signer/t/sign", "py-io-impl": "not.Installed"}
COUNT = 6000


@pytest.fixture(scope="module")
def address():
    return {key: lake.stack_properties()[key] for key in ("s3.endpoint", "s3.region")}


@pytest.fixture(scope="module")
def keys():
    return {key: lake.stack_properties()[key] for key in ("s3.access-key-id", "s3.secret-access-key")}


@pytest.fixture(scope="module")
def document(address, keys):
    """A table whose one file is large enough to be read in ranges."""
    location = f"s3://warehouse/access_{uuid.uuid4().hex[:8]}/역 a+b=1%2F"
    table = TableBuilder(location, field(1, "id", "long"), field(2, "blob", "binary"), storage=address | keys)
    noise = random.Random(0).randbytes
    table.add([(number, noise(1000)) for number in range(COUNT)], row_group=2000)
    return table.commit().document


@pytest.fixture(scope="module")
def vended(address, keys):
    sts = boto3.Session(*keys.values()).client("sts", address["s3.region"], endpoint_url=address["s3.endpoint"])
    given = sts.assume_role(RoleArn="arn:minio:iam:::role/any", RoleSessionName="test")["Credentials"]
    return dict(zip(BAD_KEYS, (given["AccessKeyId"], given["SecretAccessKey"], given["SessionToken"]), strict=True))


@pytest.fixture
def offer(catalog, document, address, keys, monkeypatch):
    """Make the catalog answer table loads with this configuration. The worker's environment has no usable keys."""
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", "nobody")
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "nothing")
    catalog.tables["a", "t"] = document

    def offer(config, **more):
        def reply(call):
            return 200, {"metadata": document, "config": address | (config() if callable(config) else config), **more}

        catalog.on("/tables/t", reply)

    return offer


@pytest.fixture
def signer(catalog, keys):
    def sign(call):
        if not catalog.authorized(call):
            return error(401)
        asked = json.loads(call.body)
        request = AWSRequest(asked["method"], asked["uri"])
        S3SigV4Auth(Credentials(*keys.values()), "s3", asked["region"]).add_auth(request)
        catalog.tokens.clear()  # every signature needs a new token
        return 200, {"uri": asked["uri"], "headers": {name: [value] for name, value in request.headers.items()}}

    catalog.on("^/v1/signer/t/sign$", sign)


def read_all(properties):
    reader, table = only_table(properties)
    assert [row[0] for row in reader.sample(table, 2).rows] == [0, 1]
    assert [number for batch in reader.snapshot(table).batches() for number in batch["id"].to_pylist()] == list(
        range(COUNT)
    )


def test_vended_keys_in_the_configuration(catalog, offer, vended, caplog):
    caplog.set_level(logging.DEBUG)
    offer(vended)
    read_all(catalog.properties())
    assert all("vended-credentials" in call.delegation for call in catalog.calls_to("/tables/t"))
    assert not any(value in caplog.text for value in vended.values())


@pytest.mark.parametrize("vends", [True, False])
def test_a_reply_as_lakekeeper_words_it(catalog, offer, address, document, vended, signer, vends):
    """Its endpoint ends in a slash, it names a FileIO, and it can offer signing beside keys."""
    storage = {"s3.endpoint": f"{address['s3.endpoint']}/", "s3.path-style-access": "true", **(vended if vends else {})}
    signing = {"s3.remote-signing-enabled": "true", "s3.signer": "S3V4RestSigner"}
    signing |= {"signer.uri": f"{catalog.uri}/", "signer.endpoint": "v1/signer/t/sign"}
    grants = [{"prefix": document["location"], "config": storage}]
    offer(storage | signing | {"py-io-impl": "pyiceberg.io.fsspec.FsspecFileIO"}, **{"storage-credentials": grants})
    read_all(catalog.properties())
    assert bool(catalog.calls_to("/sign$")) != vends


def test_vended_keys_go_by_the_longest_prefix(catalog, offer, vended):
    grants = {"s3://": BAD_KEYS, "s3://warehouse/access_": vended, "s3://warehouse/somewhere/else": BAD_KEYS}
    offer(SIGNING, **{"storage-credentials": [{"prefix": key, "config": value} for key, value in grants.items()]})
    read_all(catalog.properties())


def test_vended_keys_that_ran_out_are_replaced(catalog, offer, vended):
    offer(lambda: BAD_KEYS if len(catalog.calls_to("/tables/t")) % 2 else vended)
    read_all(catalog.properties())


def test_vended_keys_that_storage_denies(catalog, offer):
    offer(BAD_KEYS)
    with pytest.raises(SourceError, match="vended") as raised:
        read_all(catalog.properties())
    assert "expired-" not in printed(raised.value)
    assert len(catalog.calls_to("/tables/t")) == 2


@pytest.mark.parametrize("unasked", [BAD_KEYS, SIGNING, {"s3.endpoint": "in-cluster only"}])
def test_own_keys_win_and_ask_for_nothing(catalog, offer, address, keys, unasked):
    catalog.on("", lambda call: error(400) if call.delegation else None)
    offer(unasked)
    read_all(catalog.properties(**address, **keys))


def test_client_managed_is_passed_on(catalog, offer, keys):
    offer({})
    read_all(catalog.properties(**keys, **{"header.X-Iceberg-Access-Delegation": "client-managed"}))
    assert {call.delegation for call in catalog.calls_to("/tables/t")} == {"client-managed"}


def test_refused_delegation_falls_back_to_the_workers_keys(catalog, offer, keys, monkeypatch):
    monkeypatch.setenv("AWS_ACCESS_KEY_ID", keys["s3.access-key-id"])
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", keys["s3.secret-access-key"])
    catalog.on("", lambda call: error(400, "no STS") if call.delegation else None)
    offer({})
    read_all(catalog.properties())


@pytest.mark.parametrize(
    "config", [SIGNING, {"s3.remote-signing-enabled": "true", "signer.endpoint": "v1/signer/t/sign"}]
)
def test_remote_signing_outlasts_its_tokens(catalog, offer, signer, config):
    offer(config)
    read_all(catalog.properties(**{"header.Polaris-Realm": "r1"}))
    assert {call.headers["Polaris-Realm"] for call in catalog.calls_to("/sign$")} == {"r1"}


@pytest.mark.parametrize("refuses", ["signer", "storage"])
def test_a_signing_failure_is_named(catalog, offer, refuses):
    def sign(call):
        return error(403) if refuses == "signer" else (200, {"uri": json.loads(call.body)["uri"], "headers": {}})

    catalog.on("/sign$", sign)
    offer(SIGNING)
    reader, table = only_table(catalog.properties())
    assert reader.describe(table).columns
    with pytest.raises(SourceError, match=r"remote signing.*403"):
        reader.sample(table, 1)


def test_a_file_that_is_gone_is_called_missing_under_remote_signing_too(catalog, offer, signer, document):
    gone = [each | {"manifest-list": f"{each['manifest-list']}.gone"} for each in document["snapshots"]]
    offer(SIGNING, metadata=document | {"snapshots": gone})
    reader, table = only_table(catalog.properties())
    with pytest.raises(SourceError, match=r"\.gone does not exist"):
        reader.sample(table, 1)
