"""All that this provider remembers between runs. docs/state.md describes the format."""

import base64
import json
import re
from collections.abc import Mapping
from typing import Any, TypeVar

from pydantic import Field

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.openmetadata.packing import MALFORMED, PACKED_FORMAT, unpack
from airflow_provider_omgov.openmetadata.wire import Wire
from airflow_provider_omgov.spec.names import STATE_PROPERTY

PROPERTY = STATE_PROPERTY
RISK_PROPERTY = "upstreamRisk"
FORMAT = 1
LEDGER = " (tests)"
"""Ends the claimants, among `values`, that note what a task wrote to the entity's tests and contract."""
RESULTS = "results::"
"""Among those notes: the task has stored results of tests that it does not claim."""
CLASSIFIED = "classified::"
"""Among those notes, before a path: the task's contract classifies that column, so every task masks it."""


class Setting(Wire):
    """A table's profiler settings, or a custom metric, as it is to be stored. Without a value, it is to be removed."""

    kind: str
    name: str = ""
    value: Any = None
    was: str
    """A digest of what it is to replace."""
    arrives: bool = False
    """Whether it comes from another entity, with a renamed table."""


class EdgeEnd(Wire):
    """A table at one end of a recorded edge, as it was then."""

    uuid: str | None = None
    columns: dict[str, int | None] = {}
    """The field id of each linked path."""


class Move(Wire):
    """The edges that a renamed table takes along from its retired entity."""

    target: str = ""
    """What the new name's entity stood for then, if there was one. Once that changes, the table has arrived."""
    edges: list[dict[str, Any]] = []
    ends: dict[str, EdgeEnd] = {}
    """By the id of the entity."""
    left: list[str] = []
    """In words, what cannot be copied."""


class MovedFrom(Wire):
    """An old name from which a table has yet to get something."""

    fqn: str
    original: dict[str, Any] | None = None
    """A snapshot of that entity as it was copied, if people could still edit it then."""


class SourceState(Wire):
    """Where a table came from, and what the source last gave for it."""

    origin: str
    key: str
    uuid: str | None = None
    version: str | None = None
    paths: str = ""
    """A digest of the column paths that `field_ids` lines up with."""
    field_ids: list[int] = Field(default_factory=list)
    from_source: list[str] = Field(default_factory=list, alias="said")
    """Digests of the comments, key and owner that the source gave. A value that is not among them is a person's."""
    unknown_owner: str | None = None
    """The owner that the source gave, while OpenMetadata has no user or team of that name."""
    revision: int = 0
    """Counts changes of the definition. The server stores some of those only along with a change that it notices."""
    as_of: int = 0
    """The time of the report that the definition came from."""
    departed: dict[str, dict[str, Any]] = Field(default_factory=dict)
    """By path, the curation of columns that have left, in case one of that name returns."""
    moves: int = 0
    """How often the table has changed entities. Of those with its UUID, the highest count is the latest."""
    moved_to: str | None = None
    """On a retired entity, the table's new FQN."""
    move: Move | None = None
    moved_from: list[MovedFrom] = Field(default_factory=list)
    """On the new entity, until the rename is finished. The oldest comes first."""
    former: list[dict[str, Any]] = Field(default_factory=list)
    """Snapshots of the tables that had this entity, held until their new entities have all of it."""
    extras: list[Setting] | None = Field(default=None, alias="settings")
    """Only within `former`: those that the table had when it lost its entity."""
    restored: dict[str, Any] | None = None
    """A snapshot of a retired entity as it was restored, until a renamed table arrives. Any difference is an edit."""
    copied: dict[str, str] = Field(default_factory=dict)
    """Until a rename is finished, digests of the extras that came as copies. A value that differs is a person's."""
    took_along: dict[str, str] = Field(default_factory=dict)
    """On a retired entity, digests of the extras, tests and edges that its table has under its new name."""

    @property
    def replaceable(self) -> dict[str, str]:
        """The digests of what gives way when a renamed table arrives."""
        return self.took_along if self.moved_to else self.copied


class Pending(Wire):
    """What the server may drop when columns change, written with that change and cleared once it is restored."""

    columns: bool
    """False once only descriptions that came back are left. It keeps the record there when that lists nothing."""
    labels: dict[str, list[dict[str, Any]]] = {}
    properties: dict[str, dict[str, Any]] = {}
    surplus: dict[str, list[str]] = {}
    """Tags that the server may hand from an old column to a new one of the same name."""
    surplus_texts: dict[str, str] = {}
    """Digests of the descriptions that it may hand over in the same way."""
    edges: list[dict[str, Any]] = []
    definition: str | None = None
    """What server 1.12 writes over the SQL of those edges. The table's own is erased by any person's edit."""
    tests: dict[str, str] = {}
    renamed: dict[str, str] = {}
    """The new paths of the columns by which those tests split their results."""
    dimensions: dict[str, dict[str, list[str]]] = {}
    """By the id of a test that stays: the columns by which it split its results `before`, and is to `after`."""
    deleted_tests: list[str] = []
    """The ids of those that were deleted before their table was dropped. Restoring it brings them back too."""
    settings: list[Setting] = []
    foreign_keys: dict[str, dict[str, str]] = {}


class ValuesState(Wire):
    """The note on what a task has stored of a table's values."""

    sensitivity: str
    data: str | None = None
    mark: str = ""
    """That of the task which stored them. Releasing it deletes them."""


class SampleState(ValuesState):
    pass


class ProfileState(ValuesState):
    totals: dict[str, int] = {}
    """Rows, bytes, files and partitions, which keep the trend going while the table does not change."""
    last_commit: int = 0
    filtered_by: list[str] = []
    """The paths of the columns by which the rows of some stored profile were chosen."""


class Passed(Wire):
    """An incremental test has passed for all the rows that a table had at some time."""

    test: str
    """A digest of the test, its filter and their columns."""
    bookmark: str
    """The source's word for those rows."""


class QualityState(Wire):
    sensitivity: str | None = None
    tests: dict[str, list[str]] = {}
    """Claimant, then the FQNs, without the table's, of the tests that it declares."""
    revived: dict[str, dict[str, str]] = {}
    """While a deleted test is brought back as a copy: by field, digests of the curation that it is to lose."""
    restored: list[str] = []
    """The ids of deleted tests that are alive only while their results are purged."""
    passed: dict[str, Passed] = {}
    """By the test's FQN, without the table's."""


class EdgeClaim(Wire):
    edge: bool = False
    """Whether the edge itself is this provider's, rather than only some of its links."""
    links: dict[str, list[str]] = {}
    sql: list[str] = []
    """Digests of the SQL that this task wrote."""
    pipeline: str | None = None
    as_of: int = 0
    """The time of the claimant's newest report of the edge."""

    @property
    def pairs(self) -> set[tuple[str, str]]:
        """Each claimed link, as the paths of its source column and its target column."""
        return {(source, to) for to, sources in self.links.items() for source in sources}


class RiskState(Wire):
    tag: str
    column: str = ""
    origin: str
    hops: int


class Unannounced(Wire):
    """Changes of tables for which Airflow has not recorded an asset event yet."""

    tables: dict[str, str] = {}
    """By FQN, what happened."""
    more: int = 0
    """How many further tables changed."""


class Handover(Wire):
    """Where a task stands on a value that passes between tasks. One of the members is set."""

    wants: Any = None
    """The value, as declared, that it would set if no other task held the field."""
    lapsed: bool = False
    """It holds the value, but no longer selects the asset. Any task may replace it."""
    overwrote: bool = False
    """It took the field from another task, with `overwrite=True`."""


class Replaced(Wire):
    """What a field of a term held before an import wrote to it."""

    value: Any = None
    said: str | None = None
    """A digest of what the file gave while the field held that."""


class TermClaim(Wire):
    """What a glossary file has done with a term."""

    glossary: str
    """The glossary of the file. A person may have moved the term to another."""
    key: str
    """A name that never changes, by which the notes of other terms refer to it."""
    names: list[str] = []
    """The names under which it was imported, the latest last."""
    created: bool = False
    replaced: dict[str, Replaced] = {}
    """By field."""
    left: bool = False
    """It is no longer in the file."""
    status: str | None = None
    """Its status before it was deprecated for that."""
    moving: bool = False
    """Between the two writes of a move."""


class FieldClaim(Wire):
    """What a mark has on one field of an entity that cannot hold state itself."""

    value: str | None = None
    """A digest of the value that it set."""
    replaced: Any = None
    handover: Handover | None = None
    stored: str | None = None
    """Only within `before`: a digest of what the field held then."""


class EntityNotes(Wire):
    """What a mark has on a team, domain, data product, classification, tag or service."""

    made: str = ""
    """The entity's id, if the mark created it."""
    maker: str = ""
    """Until that id is noted, the user as whom the mark creates it."""
    shares: bool = False
    """Another mark created it, and this one declares it too."""
    fields: dict[str, FieldClaim] = {}
    before: dict[str, FieldClaim] = {}
    """The earlier claims on the fields that are being written. Each still holds if its field has not changed."""


class RowWork(Wire):
    """What a rule set does with the rows of one source."""

    database: str
    jobs: dict[str, bool] = {}
    """For each of `sample`, `profile` and `test` that is on, whether it detects sensitive values."""
    sensitive_tags: list[str] = []


class State(Wire):
    source: SourceState | None = None
    pending: Pending | None = None
    sample: SampleState | None = None
    profile: ProfileState | None = None
    quality: QualityState | None = None
    labels: dict[str, dict[str, list[str]]] = Field(default_factory=dict)
    """Claimant, then tag, then the column paths that it is claimed on. The empty path is the asset itself."""
    edges: dict[str, dict[str, EdgeClaim]] = Field(default_factory=dict)
    """Claimant, then the id of the edge's source. This asset is the target."""
    risks: dict[str, list[RiskState]] = Field(default_factory=dict)
    """By claimant."""
    sensitive_gone: list[str] = Field(default_factory=list)
    """The paths that a stock workflow is to tag as sensitive, once the asset has them. The empty one is the asset."""
    visited: dict[str, list[str]] = Field(default_factory=dict)
    """On a pipeline: claimant, then `kind:FQN` of each database or service in which it has claimed edges or labels."""
    unannounced: dict[str, dict[str, Unannounced]] = Field(default_factory=dict)
    """On a database: claimant, then the index of its shard."""
    organization: dict[str, EntityNotes] = Field(default_factory=dict)
    """On a mark's record, by `kind:FQN`."""
    took_over: list[str] = Field(default_factory=list)
    """On a mark's record: the marks whose claims were moved to it."""
    reorderings: int = 0
    """On a pipeline. The server stores a new order of tasks only along with a change that it notices, such as this."""
    values: dict[str, dict[str, str]] = Field(default_factory=dict)
    """Claimant, then a field such as the owners, then a digest of the value that it set."""
    replaced: dict[str, Any] = Field(default_factory=dict)
    """By field, the person's value that a claimed one stands in place of."""
    displaced: dict[str, dict[str, list[dict[str, Any]]]] = Field(default_factory=dict)
    """Path, then a claimed tag, then the people's labels that it excludes and has replaced."""
    waiting: dict[str, list[dict[str, Any]]] = Field(default_factory=dict)
    """By path, the labels of glossary terms that the server takes only once they are approved."""
    handovers: dict[str, dict[str, Handover]] = Field(default_factory=dict)
    """By claimant, then owners, domains, tier or a custom property."""
    selectors: dict[str, list[dict[str, Any]]] = Field(default_factory=dict)
    """On a database: by claimant, the selectors with which it curates."""
    imported: dict[str, dict[str, list[str]]] = Field(default_factory=dict)
    """On a term: claimant, then field, then digests of what the file last gave."""
    terms: dict[str, TermClaim] = Field(default_factory=dict)
    """On a term, by claimant."""
    glossaries: dict[str, list[str]] = Field(default_factory=dict)
    """On a rule set's pipeline: by claimant, the glossaries in which it may hold terms."""
    row_work: dict[str, RowWork] = Field(default_factory=dict)
    """On a rule set's pipeline, by the key of the source."""


class RestrictionClaim(Wire):
    selectors: list[dict[str, Any]] = []
    role: str = ""
    users: list[str] = []
    teams: list[str] = []
    except_teams: list[str] | None = None
    """The only teams that may see the assets. With an empty list, none may."""
    closed_teams: list[str] = []
    """Those of them, and of their sub-teams, that were public until a restriction closed them."""
    covered_services: list[str] = []
    """Those that are hidden whole while a parent's tag passes to the assets that only inherited it."""


class RestrictionState(Wire):
    """Policies have no custom properties, so this ends the description of the rule."""

    tag: str
    claims: dict[str, RestrictionClaim] = {}
    linked: list[str] = []
    """The roles to which this provider gave the policy."""


_Stored = TypeVar("_Stored", State, RestrictionState)
# Letters and digits only, so that the UI's Markdown editor leaves it whole.
_MARK = re.compile(r"omgov:([A-Z2-7]+)")


def description_field(path: str) -> str:
    """The name under which the description of a column, or of the asset, is claimed."""
    return f"description {path}" if path else "description"


def dump(state: State | RestrictionState) -> str | None:
    content = state.as_json()
    text = json.dumps({"v": FORMAT, **content}, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
    return text if content else None


def load(model: type[_Stored], text: str | bytes, where: str, properties: Mapping[str, Any] | None = None) -> _Stored:
    """Read a state. That of an asset may be packed, and go on among the asset's other `properties`."""
    try:
        content = json.loads(text)
        if properties and content["v"] == PACKED_FORMAT:
            content = json.loads(unpack(content, properties))
        if (version := content.pop("v")) > FORMAT:
            raise ConfigurationError(f"{where} has format {version}, from a newer release; upgrade this provider")
        _upgrade_rename(content.get("source") or {})
        return model.model_validate(content)
    except MALFORMED:
        raise ConfigurationError(f"{where} was edited and cannot be read; undo that edit, or clear it") from None


def _upgrade_rename(source: dict[str, Any]) -> None:
    """Turn the first release's record of a rename into today's. It counted no moves, so one with a count is newer."""
    if source.get("movedTo") and not source.get("uuid") and "copied" in source:
        source["tookAlong"] = source.pop("copied")
    # It built the new entity while the old one could still be edited, and kept that one's snapshot in `former`.
    held = [] if source.get("moves") else source.get("former") or []
    if originals := [it for it in held if it.get("state", {}).get("source", {}).get("uuid") == source.get("uuid")]:
        links = [{"fqn": it["fullyQualifiedName"], "original": it} for it in originals]
        source.update(moves=1, movedFrom=links, former=[it for it in held if it not in originals])


def as_mark(state: RestrictionState) -> str:
    return "omgov:" + base64.b32encode((dump(state) or "").encode()).decode().rstrip("=")


def from_mark(description: str, where: str) -> RestrictionState | None:
    if not (mark := _MARK.search(description)):
        return None
    try:
        text = base64.b32decode(mark[1] + "=" * (-len(mark[1]) % 8))
    except ValueError:
        text = b""
    return load(RestrictionState, text, where)
