"""The format of a rules file. Its fields are those of the job specs, so each is declared once."""

from dataclasses import MISSING, fields
from typing import Annotated, Any, Literal, get_type_hints

from pydantic import Field, create_model

from airflow_provider_omgov.spec.arguments import Arguments, Flag, OptionalText, Text, between
from airflow_provider_omgov.spec.docstrings import inherited_docstrings
from airflow_provider_omgov.spec.edge import Edge
from airflow_provider_omgov.spec.jobs import GlossarySpec, IngestSpec, ProfileSpec, QualitySpec, SampleSpec
from airflow_provider_omgov.spec.jobs.curation import AssetRule
from airflow_provider_omgov.spec.jobs.organization import Organization
from airflow_provider_omgov.spec.jobs.tables import RowsSpec
from airflow_provider_omgov.spec.quality import QualityTest
from airflow_provider_omgov.spec.rules import MAX_SHARDS, AccessSettings, RuleEntry
from airflow_provider_omgov.spec.source import FileSource, IcebergSource

SOURCE_TYPES: dict[str, type[IcebergSource | FileSource]] = {"iceberg": IcebergSource, "files": FileSource}
INGEST_OPTIONS = ("allow_mass_deletion", "allow_empty")
ENGINE_OPTIONS = ("engine", "engine_catalog", "engine_timeout")
_SET_BY_THE_RUN = {"claimant", "only", "prune", "aws_conn_id", "source", "shard", "contract"}


def _spec_fields(spec: type[Arguments], *names: str) -> dict[str, Any]:
    """Some fields of a spec, for `create_model`."""
    return {name: (spec.model_fields[name].annotation, spec.model_fields[name]) for name in names}


def _options(name: str, spec: type[Arguments], *without: str) -> Any:
    """A model of the spec's fields that a file may give."""
    names = (it for it in spec.model_fields if it not in {*_SET_BY_THE_RUN, *without})
    return create_model(name, __base__=Arguments, **_spec_fields(spec, *names))


def _dataclass_fields(declaration: Any) -> dict[str, Any]:
    """The fields of a declaration such as `FileSource`, for `create_model`."""
    hints, docstrings = get_type_hints(declaration), inherited_docstrings(declaration)
    found = {}
    for it in fields(declaration):
        default = it.default if it.default_factory is MISSING else it.default_factory()
        found[it.name] = (
            hints[it.name],
            Field(... if default is MISSING else default, description=docstrings.get(it.name)),
        )
    return found


SampleOptions: Any = _options("SampleOptions", SampleSpec, "sensitive_tags")
ProfileOptions: Any = _options("ProfileOptions", ProfileSpec, "sensitive_tags")
QualityOptions: Any = _options("QualityOptions", QualitySpec, "sensitive_tags", "tests")
GlossaryOptions: Any = _options("GlossaryOptions", GlossarySpec, "glossary")


class SourceWork(Arguments):
    """What is done with a source's tables, besides cataloguing them."""

    service: OptionalText = None
    """The service that catalogues it. By default, its key."""
    sample: SampleOptions | Flag = False
    """Store sample rows: `true`, or the options."""
    profile: ProfileOptions | Flag = False
    """Store profiles: `true`, or the options."""
    test: QualityOptions | Flag = False
    """Run the tests made in the UI: `true`, or the options. A source with `tests` or `contracts` always does."""
    shards: Annotated[int, between(1, MAX_SHARDS)] = 1
    """How many tasks share the work on its rows."""


def _source_model(kind: str) -> Any:
    declaration = SOURCE_TYPES[kind]
    own = {name: it for name, it in _dataclass_fields(declaration).items() if name != "service"}
    own |= _spec_fields(IngestSpec, *INGEST_OPTIONS) | _spec_fields(RowsSpec, "sensitive_tags")
    own |= _spec_fields(ProfileSpec, *ENGINE_OPTIONS) if kind == "iceberg" else {}
    tagged: dict[str, Any] = {"type": (Literal[kind], Field(description="The kind of source.")), **own}
    return create_model(f"{kind.title()}Entry", __base__=SourceWork, __doc__=declaration.__doc__, **tagged)


IcebergEntry: Any = _source_model("iceberg")
FilesEntry: Any = _source_model("files")
SOURCE_MODELS = {"iceberg": IcebergEntry, "files": FilesEntry}


class OfSource(Arguments):
    source: OptionalText = None
    """The key of the source that has the table. It is needed only where that is in doubt."""


class ContractEntry(OfSource):
    file: Text
    """The contract's YAML file: a path from this file's folder, or a bucket's URI."""


QualityEntry: Any = create_model("QualityEntry", __base__=OfSource, **_dataclass_fields(QualityTest))


class RulesFile(Organization, AccessSettings):
    """One file of a rule set of airflow-provider-omgov. Any section may be in any file."""

    name: OptionalText = None
    """The name of the rule set, which marks what it writes. Exactly one file gives it."""
    sources: dict[str, IcebergEntry | FilesEntry] = {}
    """The catalogs and buckets to ingest, each under a key of your choice."""
    glossaries: dict[str, Text | GlossaryOptions] = {}
    """Glossaries by name, each with its CSV file: a path from this file's folder, or a bucket's URI."""
    rules: dict[str, RuleEntry] = {}
    """Tags, values and restrictions for all that a selector matches, each under a name of your choice."""
    assets: dict[str, AssetRule] = {}
    """Tags and values for one asset, schema, database or service, by its full name. If two kinds of asset share a name,
    put the kind first, as in `topic:kafka.orders`."""
    edges: list[Edge] = []
    """Edges of the lineage graph."""
    tests: list[QualityEntry] = []
    """Quality tests."""
    contracts: list[Text | ContractEntry] = []
    """The files of data contracts."""
