"""The names that a declaration cannot use, because OpenMetadata refuses them or this provider has taken them."""

import re

from airflow_provider_omgov.common.errors import ConfigurationError

STATE_PROPERTY = "omgov"
"""The custom property in which this provider keeps its state."""
OVERFLOW_PROPERTY = "omgovOverflow"
"""The one in which a state goes on that is too long for the first."""
STATE_PROPERTIES = (STATE_PROPERTY, OVERFLOW_PROPERTY)
DEFINED_DESCRIPTION = "Defined from Airflow."
RESTRICTING_DESCRIPTION = "Assets with this tag are hidden from some users."
"""What a task writes on the tags that it defines. Removal knows those tags by these texts, so they must not change."""
RECORDS_SERVICE = "omgov"
"""The pipeline service in which a claimant keeps the state that belongs on no asset."""
ROOT_TEAM = "Organization"
"""Every team is below it, and a user with no team is in it."""
_REFUSED = re.compile('::|[>"\x00-\x1f\x7f\x85\u2028\u2029\ud800-\udfff]')
_MAX_UTF16_UNITS = 256
# The server takes these for code anywhere in a policy's condition, even inside a tag's name.
_CODE = re.compile(
    r"\w+\s*\(|new |System\.|Runtime|getClass|ClassLoader|forName|exec|eval|ProcessBuilder|java\.lang\.reflect",
    re.ASCII,
)
_INSTEAD = {"tag": "choose a name without that", "team": "put it below a team with another name, and except that one"}


def check_name(argument: str, name: object) -> None:
    """Refuse a name that an entity could have only in an escaped or shortened form."""
    is_plain = isinstance(name, str) and name.strip() and not _REFUSED.search(name)
    if not is_plain or len(str(name).encode("utf-16-le")) > 2 * _MAX_UTF16_UNITS:
        raise ConfigurationError(
            f"{argument}={name!r} is not a name that OpenMetadata accepts; "
            f"use 1 to {_MAX_UTF16_UNITS} characters, with no ::, >, double quote or control character."
        )


def taken_for_code(name: str) -> str | None:
    """The part of a name, if any, for which the server refuses a policy that has the name in a condition."""
    return found[0] if (found := _CODE.search(name)) else None


def check_deniable(name: str, kind: str = "tag") -> None:
    """Refuse a tag or team that no policy can name."""
    if word := taken_for_code(name):
        raise ConfigurationError(
            f'OpenMetadata refuses a policy that names the {kind} "{name}", because it takes "{word}" for code; '
            f"{_INSTEAD[kind]}. Nothing was written."
        )


def why_search_shows(tag: str) -> str | None:
    """Why search would show the assets that a policy hides by this tag. None if it hides them."""
    if "'" not in tag:
        return None
    return f'Search drops the apostrophe from "{tag}" in a policy, and so shows the hidden assets; use another tag.'
