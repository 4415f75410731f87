"""What a test may need that the server at OPENMETADATA_URL may lack.

`@pytest.mark.needs("certifications")` skips a test there. A test that needs it for one detail asks `lacks` itself.
"""

import os
from functools import cache
from importlib import metadata

from tests.support.caller import Caller

OF_THE_SANDBOX = {"a server of its own"}
THE_SDKS_VERSION = "the SDK's version"
OF_A_SUPPORTED_SERVER = {
    "agents that the SDK can read",
    "4xx for each malformed request",
    "any character in a test's link",
    "any field in a custom connection",
    "autoClassification runs",
    "a bulk route of its own",
    "certifications",
    "a CA for Kafka's consumer",
    "a change's source",
    "the check of a data product's domain",
    "the check of a test's parameters",
    "the check of a term's name",
    "the check of constraints",
    "the check of words in a condition",
    "a column label's reason",
    "column links on charts and pipelines",
    "custom properties on charts",
    "custom properties on columns",
    "data contracts",
    "enums that can shrink",
    "the faults of 1.12's listings",
    "the faults of 1.12's updates",
    "the finer permissions of 1.12",
    "fractions in custom properties",
    "Generated labels",
    "If-Match",
    "a label's author",
    "the loss of a schema definition",
    "newer file formats",
    "owners of a pipeline's tasks",
    "owners that stay inherited after a patch",
    "permissions on an edge's ends",
    "the reason of a renamed tag's label",
    "results kept apart from their test",
    "roles that outlive a deleted policy",
    "a run's metadata",
    "search access control",
    "several domains",
    "a tag's own page",
    "tags on tests",
    "a term's entityStatus",
    "a test's dimensions",
    "the upkeep of column links",
    "a web UI",
}


def lacks(what):
    assert what in {*OF_THE_SANDBOX, THE_SDKS_VERSION, *OF_A_SUPPORTED_SERVER}, f"{what!r} is not listed in {__name__}"
    url = os.environ.get("OPENMETADATA_URL", "").rstrip("/")
    if url and what == THE_SDKS_VERSION:
        return _version(url) != _line(metadata.version("openmetadata-ingestion"))
    return bool(url) and (what in OF_THE_SANDBOX or _is_older_than_supported(url))


@cache
def _is_older_than_supported(url):
    """A proxy may report a later version than its server's, but cannot add the tags that later servers start with."""
    gold = Caller.log_in(url, "admin", "admin")("GET", "/tags/name/Certification.Gold")
    return _version(url) < (1, 12) or gold.status_code == 404


@cache
def _version(url):
    return _line(Caller.log_in(url, "admin", "admin").ok("GET", "/system/version")["version"])


def _line(version):
    return tuple(int(part) for part in version.split(".")[:2])
