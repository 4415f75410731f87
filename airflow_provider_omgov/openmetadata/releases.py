"""What each release of OpenMetadata can do, or gets wrong. Ask `http.has(releases.NAME)`, never for a version."""

from dataclasses import dataclass

from airflow_provider_omgov.common.versions import release

OLDEST, NEWEST = "1.12", "2.1"
"""The supported lines. An older server is treated as the oldest, and a newer one as the newest."""


@dataclass(frozen=True)
class Trait:
    """Something that is true of the releases from `since` up to, but not including, `before`."""

    since: str = "0.0"
    before: str = ""

    def is_in(self, version: str) -> bool:
        numbers = (*(release(version) or release(NEWEST)), 0)
        return release(self.since) <= numbers and not (self.before and release(self.before) <= numbers)


def is_unknown(version: str) -> bool:
    """Whether the release is of a line that is newer than this table."""
    return release(version)[:2] > release(NEWEST)


# What a release can do
DIMENSION_COUNTS = Trait(since="1.13")  # a test has `topDimensions`; 1.12.1 does not
CHART_DELETION = Trait(since="1.13")  # a dashboard workflow has `markDeletedCharts`, which is on by default
TYPED_RELATED_TERMS = Trait(since="1.13")  # a related term is {relationType, term}, not a reference
SERVICE_CONDITIONS = Trait(since="2.1")  # a policy's condition may call `matchAnyServiceName`
INHERITED_TAGS = Trait(since="2.1")  # an admin may have assets show their parents' labels, as Derived
SPARQL_FOR_USERS = Trait(since="2.1")  # with RDF on, users may query a graph to which no policy applies
FAILURE_THRESHOLDS = Trait(since="2.1")  # tests take `threshold` and `thresholdUnit`

# What a release refuses
APPROVED_TERMS_ONLY = Trait(since="2.0.8")  # any other term, newly applied, is refused or not shown
REFUSES_UNAPPROVED_TERMS = Trait(since="2.0.8", before="2.1.1")
ONLY_ADMINS_GIVE_ROLES = Trait(since="2.1")  # before, that held for users' roles, but not for teams'

# What a release gets wrong
IF_MATCH_DROPS_EDITS = Trait(before="2.0")  # such a patch answers 200, but drops changes to columns, rules and roles
RETYPING_DROPS_TAGS = Trait(before="2.0")  # a PUT that changes a column's type takes its labels off
RESULT_ERASES_CONTRACT_OWNERS = Trait(before="2.0.8")  # and reviewers, when a posted result becomes its latest
INCIDENT_BLOCKS_REVIVAL = Trait(since="2.0", before="2.0.8")  # a PUT of a deleted test that once had one fails
