"""Finds what refers to a team, domain, data product or tag.

It asks only lists that come from the server's database. The lists of a domain's or a data product's assets come from
search, which lags, and which answers with an empty list while it is down.
"""

from collections.abc import Iterator
from typing import Any

from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.errors import NotFoundError, ServerError
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.organization import ROUTES, Unit
from airflow_provider_omgov.openmetadata.wire import Ref

Key = tuple[str, str]
"""A kind and an FQN."""
_REVIEWED = {
    "glossary": "/glossaries",
    "metric": "/metrics",
    "dataContract": "/dataContracts",
    "testSuite": "/dataQuality/testSuites",
    "testCase": "/dataQuality/testCases",
    "glossaryTerm": KINDS["glossaryTerm"].route,
    **{kind: ROUTES[kind][0] for kind in ("dataProduct", "classification", "tag")},
}
_OTHER_SERVICES = ("search", "api", "drive", "metadata", "security", "llm", "mcp")
_EVERY_KIND = {
    **{kind: it.route for kind, it in KINDS.items()},
    **{kind: f"/{kind}s" for kind in ("team", "user", "apiCollection", "apiEndpoint", "llmModel", "mcpServer")},
    **{f"{kind}Service": f"/services/{kind}Services" for kind in _OTHER_SERVICES},
    **{kind: f"/drives/{kind}s" for kind in ("file", "spreadsheet", "worksheet")},
    "directory": "/drives/directories",
    "searchIndex": "/searchIndexes",
    "query": "/queries",
    **_REVIEWED,
}
_WITH_FIELD = {
    "domains": _EVERY_KIND,
    "dataProducts": _EVERY_KIND,
    "reviewers": _REVIEWED,
    "parents": {"team": ROUTES["team"][0]},
}
_UNKNOWN = ("Invalid field name", "[HTTP 404 Not Found]")
"""What the server says of a field, and of a route, that it lacks. For the route it may answer 500."""


class Usage:
    def __init__(self, http: Http) -> None:
        self._http = http

    def links(self, field: str) -> Iterator[tuple[Key, set[Key]]]:
        """Each entity that has this field set itself, soft-deleted or not, with what it refers to."""
        for kind, route in _WITH_FIELD[field].items():
            for reply in self._listing(route, field):
                if targets := targets_of(reply.get(field)):
                    yield (kind, reply["fullyQualifiedName"]), targets

    def owned_by(self, team: Unit) -> set[Key]:
        return targets_of(self._http.get(f"/teams/{team.id}", fields="owns").get("owns"))

    def everything_on(self, unit: Unit) -> dict[str, Any]:
        """All of an entity's fields, which differ between the server's versions."""
        return self._http.get(f"{ROUTES[unit.kind][0]}/{unit.id}", fields="*")

    def label_count(self, tag: Unit) -> int:
        """How often the tag, or one under it, is on an asset, a column or a term."""
        return self._http.get(f"/tags/{tag.id}", fields="usageCount")["usageCount"]

    def _listing(self, route: str, field: str) -> Iterator[dict[str, Any]]:
        """Nothing if this server's version has no such kind of entity, or if the kind has no such field."""
        try:
            yield from self._http.pages(route, fields=field, include="all")
        except ServerError as error:
            if not (isinstance(error, NotFoundError) or any(it in str(error) for it in _UNKNOWN)):
                raise


def targets_of(refs: list[dict[str, Any]] | None) -> set[Key]:
    """What a list of references names, apart from the inherited."""
    own = (it for it in map(Ref.model_validate, refs or ()) if not it.inherited)
    return {(it.type, it.fully_qualified_name or names.join(it.name or "")) for it in own}
