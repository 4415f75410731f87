"""How the releases of OpenMetadata differ, and which of them the sandbox poses as."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from importlib import metadata

LINES = {"1.12": "1.12.1", "1.13": "1.13.3", "2.0": "2.0.7", "2.1": "2.1.1"}
"""The release that stands for each line."""
INSTALLED = ".".join(metadata.version("openmetadata-ingestion").split(".")[:3])
"""The release that the installed SDK belongs to."""

_POSED = ContextVar("release", default=INSTALLED)  # one process may serve several sandboxes


@dataclass(frozen=True)
class Behaviour:
    """What the releases from `since` up to, but not including, `before` do."""

    since: str = "0.0.0"
    before: str = ""

    def applies(self, version: str = "") -> bool:
        """Whether this release does it. The default is that of the sandbox which is answering."""
        at = _numbers(version or posed())
        return _numbers(self.since) <= at and not (self.before and _numbers(self.before) <= at)


# Added
TYPED_RELATED_TERMS = Behaviour(since="1.13")
NESTED_SAMPLE_SETTINGS = Behaviour(since="1.13")
TOP_DIMENSIONS = Behaviour(since="1.13")  # a test's `topDimensions`
LIST_REGEXES = Behaviour(since="1.13")
STRICT_NAMES = Behaviour(since="2.0")  # `>` and control characters are refused
SANITIZED_DESCRIPTIONS = Behaviour(since="2.0")
LENIENT_PATCH = Behaviour(since="2.0")  # `replace` adds a missing member, and a step that fails is a 400, not a 500
BULK_OVERRIDE = Behaviour(since="2.0")  # `overrideMetadata`; without it, a row with the stored `sourceHash` is skipped
LINEAGE_BY_NAME = Behaviour(since="2.0")
LISTED_PIPELINE_STATUSES = Behaviour(since="2.0")  # an agent's `pipelineStatuses` is a list
RETENTION_ON_REQUEST = Behaviour(since="2.0")  # a read that names `fields` inherits the period only if it names it
FEATURE_TAGS_APART = Behaviour(since="2.0")  # an ML feature's tags are stored as a column's are
POLICIES_FOLLOW_TAGS = Behaviour(since="2.0")
CERTIFICATION_KEEPS_DATES = Behaviour(since="2.0")  # when the same one is sent again
BOT_PUT_OBEYS_DENIALS = Behaviour(since="2.0")  # it keeps a display name or owners that the bot may not edit
ONLY_ADMINS_ADD_FOLLOWERS = Behaviour(since="2.0")
UNAPPROVED_TERMS_REFUSED = Behaviour(since="2.0.8", before="2.1.1")
UNAPPROVED_TERMS_HELD = Behaviour(since="2.1.1")  # stored, but shown only once the term is approved
ONLY_ADMINS_GRANT_TO_TEAMS = Behaviour(since="2.1")  # a role or a policy
SERVICE_CONDITIONS = Behaviour(since="2.1")  # `matchAnyServiceName`
DELETED_NAMES_BECOME_FALSE = Behaviour(since="2.1")  # in a condition; before, the call is cut out
INHERITED_TAGS = Behaviour(since="2.1")  # off until an admin turns it on
SPARQL_PERMISSION = Behaviour(since="2.1")
FAILURE_THRESHOLDS = Behaviour(since="2.1")
SCHEMA_CONTRACTS = Behaviour(since="2.0.6")  # a table shows its schema's contract; the worst is assumed: unmarked

# Removed
FLAT_SAMPLE_SETTINGS = Behaviour(before="1.13")
ICEBERG_SERVICES = Behaviour(before="1.13")
DELTA_LAKE_SERVICES = Behaviour(before="2.1")

# Faults
SHALLOW_IF_MATCH = Behaviour(before="2.0")  # only the fields common to all kinds are compared
FOLDING_UNDOES_LAST_VERSION = Behaviour(before="2.0")
PATCH_CHECKS_OLD_KEYS = Behaviour(before="2.0")
RETYPING_DROPS_TAGS = Behaviour(before="2.0")
NEW_COLUMNS_LOSE_PROPERTIES = Behaviour(before="2.0")
BULK_DROPS_COLUMN_TAGS = Behaviour(before="2.0")
DEFINITION_UNNOTICED = Behaviour(before="2.0")  # a change to `schemaDefinition` alone is dropped
COLUMN_CHANGE_OVERWRITES_SQL = Behaviour(before="2.0")
DRY_RUN_REMOVES_TAGS = Behaviour(before="2.0")
DELETED_PIPELINE_BLOCKS_PATCH = Behaviour(before="2.0.6")  # of an edge that names it
RESULT_ERASES_CONTRACT_OWNERS = Behaviour(before="2.0.8")  # and reviewers and custom properties, if it is the latest
INCIDENT_BLOCKS_REVIVAL = Behaviour(since="2.0", before="2.0.8")  # a PUT of a deleted test that had one fails


def resolve(version: str | None) -> str:
    """Return the release that a line such as `1.13`, or a full version, names. None is the installed SDK's."""
    full = LINES.get(version, version) if version is not None else INSTALLED
    if not (isinstance(full, str) and re.fullmatch(r"\d+\.\d+\.\d+", full) and _numbers(full) >= (1, 12)):
        raise ValueError(
            f"The sandbox cannot pose as {version!r}; give {', '.join(LINES)}, or a full version from 1.12.0 on."
        )
    return full


def posed() -> str:
    return _POSED.get()


@contextmanager
def posing_as(version: str) -> Iterator[None]:
    token = _POSED.set(version)
    try:
        yield
    finally:
        _POSED.reset(token)


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))
