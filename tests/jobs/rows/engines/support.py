"""Random tables, and the same question put to DuckDB and to an engine."""

import math
import random
from contextlib import closing, contextmanager
from datetime import date, datetime, timedelta, timezone
from decimal import Decimal

import pyarrow as pa

from airflow_provider_omgov import IcebergSource
from airflow_provider_omgov.jobs.rows.masking.sensitivity import Sensitivity
from airflow_provider_omgov.jobs.rows.measuring.engines.table import EngineTable
from airflow_provider_omgov.jobs.rows.measuring.local_copy import local_copy
from airflow_provider_omgov.jobs.rows.quality.check_input import CheckInput
from airflow_provider_omgov.runtime.engines import open_engine
from airflow_provider_omgov.sources.iceberg.reader import IcebergReader
from tests.support.lake import register, sqlite_catalog, sqlite_properties

NOTHING_SENSITIVE = Sensitivity(frozenset(), frozenset())
ODD_TEXTS = [
    *("", " ", "a", "A", "a ", "abc", "abc\n", "a\rb", "it's", 'say "x"', "back\\slash", "\\", "${env:HOME}", "100%"),
    *("a_b", "서울", "é", "É", "😀", "a\0b", "١٢", "12", "[a]", "a&b", "\x0b", "x{2", "NULL"),
    "\xa0a\t",
]
EPOCH = datetime(1970, 1, 1)


class Lake:
    def __init__(self, folder, show):
        self.properties, self._catalog = sqlite_properties(folder), sqlite_catalog(folder)
        self._folder, self._show = folder, show

    def create(self, name, data):
        self._catalog.create_namespace_if_not_exists("sales")
        table = self._catalog.create_table(f"sales.{name}", data.schema)
        table.append(data)
        return self.show(table)

    def show(self, table, name=None):
        """Let the engine see the table as it is now."""
        self._show(f"sales.{name or table.name()[-1]}", table.metadata_location)
        return table

    def write_in_spark(self, name, *statements):
        """Run statements in which `{}` is the table, and let the source see what they made."""
        table = f"lake.sales.{name}"
        with closing(open_engine("far")) as spark:
            for statement in statements:
                spark.run(statement.format(table), 120)
            files = spark.run(f"SELECT file FROM {table}.metadata_log_entries ORDER BY timestamp", 120)
        register(self._folder, f"sales.{name}", files[0][-1].as_py())

    def snapshot(self, name):
        reader = IcebergReader(IcebergSource(service="lake", conn_id="shared_lake"), self.properties)
        return reader.snapshot(next(it for it in reader.list_tables().tables if it.name == name))

    @contextmanager
    def both(self, name):
        """The table's local copy, and the table in the engine."""
        snapshot = self.snapshot(name)
        with local_copy(snapshot) as local, closing(open_engine("far")) as engine:
            yield local, EngineTable(snapshot, snapshot.pin, lambda _: True, engine, 120)


def random_table(seed, rows):
    """A column of each type, with nulls, repeats and the values that engines treat differently."""
    rng, now = random.Random(seed), datetime.now(timezone.utc)

    def column(kind, draw, *odd):
        pool = [*odd, *(draw() for _ in range(rows // 2))]
        cells = [*odd, *(None if rng.random() < 0.15 else rng.choice(pool) for _ in range(rows))][:rows]
        return pa.array(rng.sample(cells, rows), kind)

    def moment():
        return EPOCH + timedelta(microseconds=rng.randrange(-(10**15), 2 * 10**15))

    def place():
        return {"Zip": rng.choice([None, rng.randrange(9)]), "geo": rng.choice([None, {"lat": rng.random()}])}

    place_type = pa.struct({"Zip": pa.int32(), "geo": pa.struct({"lat": pa.float64()})})
    return pa.table(
        {
            "id": pa.array(range(rows), pa.int64()),
            "small": column(pa.int32(), lambda: rng.randrange(-20, 20), 0, 7),
            "big": column(pa.int64(), lambda: rng.randrange(2**62), 2**63 - 1, 2**53 + 1, 2**53),
            "single": column(pa.float32(), lambda: round(rng.uniform(-9, 9), 2), 0.1, math.nan),
            "real": column(pa.float64(), lambda: rng.gauss(0, 100), 0.0, -0.0, 2.5, 1e-7, math.nan),
            "wild": column(pa.float64(), lambda: rng.expovariate(1e-6), math.inf, math.nan, *[-math.inf] * (seed % 2)),
            "price": column(pa.decimal128(9, 2), lambda: Decimal(rng.randrange(-9999, 9999)) / 100, Decimal("0.5")),
            "share": column(pa.decimal128(3, 3), lambda: Decimal(rng.randrange(-999, 999)) / 1000),
            "exact": column(pa.decimal128(38, 10), lambda: Decimal(rng.randrange(10**26)).scaleb(-10), Decimal("1e-9")),
            "text": column(pa.string(), lambda: "".join(rng.choices("abC 1가", k=rng.randrange(9))), *ODD_TEXTS),
            "kind": column(pa.string(), lambda: rng.choice("abcdefgh")),
            "flag": column(pa.bool_(), lambda: rng.random() < 0.5),
            "day": column(pa.date32(), lambda: moment().date(), date(1, 1, 1), date(9999, 12, 31), date(2024, 2, 29)),
            "naive": column(pa.timestamp("us"), moment, EPOCH - timedelta(microseconds=1), EPOCH),
            "at": column(pa.timestamp("us", "UTC"), lambda: now - timedelta(hours=rng.uniform(-9, 200)), EPOCH),
            "bytes": column(pa.binary(), lambda: rng.randbytes(2), b"", b"text"),
            "tags": column(pa.list_(pa.string()), lambda: rng.choices(["a", "b", None], k=rng.randrange(3))),
            "counts": column(pa.map_(pa.string(), pa.int32()), lambda: [(rng.choice("ab"), rng.randrange(2))], []),
            "place": column(place_type, place),
            "Odd `name`": column(pa.int32(), lambda: rng.randrange(3)),
            "nothing": pa.nulls(rows, pa.float64()),
        }
    )


def subject(table, sensitivity=NOTHING_SENSITIVE, **more):
    place = ("lake", "default", "sales", "t")
    return CheckInput(table=table, place=place, sensitivity=sensitivity, sql_memory=512, **{"sql_timeout": 120} | more)


def differences(ours, theirs, at=()):
    """Where two results differ by more than a double's rounding."""
    if isinstance(ours, dict) and isinstance(theirs, dict) and ours.keys() == theirs.keys():
        return [it for key in ours for it in differences(ours[key], theirs[key], (*at, key))]
    if isinstance(ours, list | tuple) and isinstance(theirs, list | tuple) and len(ours) == len(theirs):
        return differences(dict(enumerate(ours)), dict(enumerate(theirs)), at)
    if isinstance(ours, float) and isinstance(theirs, float):
        is_same = math.isclose(ours, theirs, rel_tol=1e-9) or (math.isnan(ours) and math.isnan(theirs))
    else:
        is_same = type(ours) is type(theirs) and ours == theirs
    return [] if is_same else [(at, ours, theirs)]
