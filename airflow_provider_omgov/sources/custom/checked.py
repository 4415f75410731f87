"""The boundary around a user's reader: it fills in what that leaves unsaid, and lets no wrong answer through."""

import re
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import MISSING, Field, fields, replace
from functools import cached_property, partial
from pathlib import Path
from traceback import extract_tb
from typing import Any

import pyarrow as pa

from airflow_provider_omgov.common.digest import digest
from airflow_provider_omgov.common.errors import ConfigurationError, ContentError, OmgovError, SourceError
from airflow_provider_omgov.sources.cells import sample_of
from airflow_provider_omgov.sources.custom.checks import check_table, plain_batches, typed
from airflow_provider_omgov.sources.custom.reader import SourceReader
from airflow_provider_omgov.sources.tables import Facts, Listing, Sample, SchemaSpec, Snapshot, TableRef, TableSpec
from airflow_provider_omgov.spec.secret_fields import HIDDEN, secrets_in, without_secrets
from airflow_provider_omgov.spec.source import Source

# Jobs store a snapshot's version, and compare it with a description's. These two never match, so a table with no
# version is always read. A random value would do that too, but no plan could then be approved.
_DESCRIBED, _READ = "unknown", "unknown when read"


class CheckedReader:
    """Gives the jobs a whole `Reader`, out of the two methods of a user's."""

    def __init__(self, source: Source) -> None:
        self.source, self._name = source, type(source).__name__
        self._secrets = [_pattern_of(it) for it in sorted(secrets_in(source), key=len, reverse=True)]
        self.origin = _digest_of(source, (it for it in fields(source) if it.compare))
        self._settings = _digest_of(source, fields(source))

    @cached_property
    def _reader(self) -> SourceReader:
        """It is made for the listing, so that stored values are purged even if that fails."""
        if not isinstance(reader := self.source.reader(), SourceReader):
            raise ConfigurationError(f"{self._name}.reader() must return a SourceReader, not {type(reader).__name__}")
        return reader

    def list_tables(self) -> Listing:
        with self._guarded("list_tables"):
            found = self._reader.list_tables()
            if not isinstance(found, Listing | Iterable):
                raise ContentError(f"list_tables must return TableRefs or a Listing, not {type(found).__name__}")
            found = found if isinstance(found, Listing) else Listing(tables=found)  # type: ignore[arg-type]
            refs = [typed(it, TableRef, "a listed table") for it in found.tables]
            listing = typed(replace(found, tables=()), Listing, "the listing")
        refs = [ref for ref in refs if self.source.selects(ref.key)]
        failures = {key: self._safe(it) for key, it in listing.failures.items()}
        unnamed = ContentError("its schema or its name is empty; have the reader give both")
        failures |= {ref.key: unnamed for ref in refs if not _is_named(ref)}
        covers = partial(self._call, "covers", bool, listing.covers)
        return Listing(
            tables=[replace(ref, version=self._version(ref.version), handle=ref) for ref in refs if _is_named(ref)],
            failures=failures,
            covers=lambda key: not failures and self.source.selects(key) and covers(key),
            skipped={key: self._safe(why) for key, why in listing.skipped.items() if self.source.selects(key)},
            describe_schema=partial(self._call, "describe_schema", SchemaSpec | None, listing.describe_schema),
        )

    def describe(self, table: TableRef) -> TableSpec:
        return self._snapshot(table, _DESCRIBED).table

    def sample(self, table: TableRef, rows: int) -> Sample:
        return sample_of(self.snapshot(table), rows)

    def snapshot(self, table: TableRef) -> Snapshot:
        return self._snapshot(table, _READ)

    def _snapshot(self, table: TableRef, no_version: str) -> Snapshot:
        with self._guarded("snapshot"):
            if not isinstance(given := self._reader.snapshot(table.handle), Snapshot):
                raise ContentError(f"snapshot must return a Snapshot, as snapshot_of does, not {type(given).__name__}")
            if not callable(given.batches):
                raise ContentError(f"its batches must be a function, not {type(given.batches).__name__}")
            check_table(spec := typed(given.table, TableSpec, "the table"))
        spec = replace(
            spec,
            version=table.version or self._version(spec.version) or no_version,
            # Without one, two sources would take turns to overwrite a table whose name they share.
            uuid=spec.uuid or digest(self.origin, table.schema, table.name, length=32),
            location=spec.location and self._safe(spec.location),
        )
        unreadable: dict[str, str] = {}
        return Snapshot(
            table=spec,
            facts=partial(self._call, "facts", Facts, given.facts),
            batches=partial(self._batches, given, spec, unreadable),
            unreadable=unreadable,
            changed_at=partial(self._call, "changed_at", int | None, given.changed_at),
        )

    def _batches(self, given: Snapshot, spec: TableSpec, unreadable: dict[str, str]) -> Iterator[pa.RecordBatch]:
        with self._guarded("batches"):
            if not isinstance(batches := given.batches(), Iterable) or isinstance(batches, pa.RecordBatch | pa.Table):
                raise ContentError(f"its batches function must yield batches, not return a {type(batches).__name__}")
            try:
                yield from plain_batches(batches, spec.columns, unreadable)
            finally:
                if isinstance(batches, Generator | pa.RecordBatchReader):
                    batches.close()  # a sample stops early
                reasons = typed(given.unreadable, dict[str, str], "unreadable")
                unreadable.update({name: self._safe(why) for name, why in reasons.items()})

    def _version(self, given: str | None) -> str | None:
        """A version that changes with the source's fields too."""
        return digest(self._settings, given) if given else None

    def _call(self, name: str, returns: Any, function: Callable[..., Any], *arguments: Any) -> Any:
        with self._guarded(name):
            return typed(function(*arguments), returns, f"the result of {name}")

    @contextmanager
    def _guarded(self, doing: str) -> Iterator[None]:
        """Let only safe errors out. A library's message may quote a cell or a password."""
        try:
            yield
        except OmgovError as error:
            raise self._safe(error) from None
        except Exception as error:
            raise SourceError(
                f"the reader of {self._name} failed in {doing}: {_kind_and_place(error)}. Its message is left out, as "
                "it may hold a value; raise SourceError or ContentError to show one"
            ) from None

    def _safe(self, said: Any) -> Any:
        """A text, or one of our errors, without the source's secrets."""
        text = without_secrets(str(said))
        for secret in self._secrets:
            text = secret.sub(HIDDEN, text)
        if isinstance(said, OmgovError):
            return (ContentError if isinstance(said, ConfigurationError) else SourceError)(text)
        return text


def _kind_and_place(error: Exception) -> str:
    """An error's class, and the lines that led to it from where the user's code begins."""
    frames = extract_tb(error.__traceback__)
    theirs = [it for it in frames if Path(it.filename).parent != Path(__file__).parent] or frames
    return f"{type(error).__name__} at " + " > ".join(f"{Path(it.filename).name}:{it.lineno}" for it in theirs[:4])


def _is_named(ref: TableRef) -> bool:
    return bool(ref.schema.strip() and ref.name.strip())


def _digest_of(source: Source, among: Iterable[Field[Any]]) -> str:
    """A digest of the source's class and of those of its own fields that were set. No secret is part of it.

    The class goes without its module, whose name Airflow makes up for a DAG file.
    """
    settings = {}
    for field in (it for it in among if it.name not in Source.__dataclass_fields__):
        value = getattr(source, field.name)
        default = field.default if field.default_factory is MISSING else field.default_factory()
        # Of a field that is never shown, an address still counts, once its password is taken out.
        is_address = (isinstance(value, str) and "://" in value) or any(secrets_in(value))
        if _plain(value) != _plain(default) and (field.repr or is_address):
            settings[field.name] = _plain(without_secrets(value, field.name))
    return digest(type(source).__name__, {name: it for name, it in settings.items() if it != HIDDEN})


def _plain(value: Any) -> Any:
    """The same for each way to write a value: as a number or its text, a list or a tuple, with keys in any order."""
    if isinstance(value, Mapping):
        return {str(key): _plain(it) for key, it in value.items()}
    if isinstance(value, set | frozenset):
        return sorted(map(str, value))
    return [_plain(it) for it in value] if isinstance(value, list | tuple) else str(value)


def _pattern_of(secret: str) -> re.Pattern[str]:
    """A short one, such as the user's name in a login, is hidden only where it is a whole word."""
    return re.compile(re.escape(secret) if len(secret) > 5 else rf"(?<![^\W_]){re.escape(secret)}(?![^\W_])")
