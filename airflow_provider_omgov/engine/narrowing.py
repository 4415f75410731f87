"""Decides whether assets are read one by one, by name, or by listing what holds them.

Where a name finds nothing, everything is read instead, so that a typo can be told from a table that is yet to come.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import partial
from unicodedata import normalize

from airflow_provider_omgov.common.threads import all_of
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.assets import LISTING_THREADS
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.kinds import holder_of
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.globs import Globs, as_tuple, is_plain, matches, trimmed
from airflow_provider_omgov.spec.selector import Selector, is_named

MOST_BY_NAME = 20
"""For more assets than this, listing their parent is quicker than asking for each."""
_MOST_BY_NAME_AMONG_MANY = 4
"""The same for each parent, where there are more assets than that in all."""
_MOST_GUESSES = 5 * MOST_BY_NAME
"""The same for the FQNs that typed names can mean. One name gives several: for each parent and each spelling."""


def read_by_name(
    server: Server, kind: str, fqns: Collection[str], *, most: int = MOST_BY_NAME, deleted_too: bool = False
) -> list[StoredAsset] | None:
    """Those of these assets that exist, each read by its name. None if they are so many that a listing is quicker."""
    find = partial(server.assets.find_stored, kind, deleted_too=deleted_too)
    return list(filter(None, all_of(sorted(fqns), find, "Finding assets"))) if len(fqns) <= most else None


def reread(server: Server, assets: Sequence[StoredAsset]) -> Iterator[list[StoredAsset]]:
    """Those of these assets that exist now, in groups. The next groups are read while the caller works on one."""
    groups: dict[tuple[str, ...], set[str]] = defaultdict(set)
    for it in assets:
        holder = ("databaseSchema", names.parent(it.fqn)) if it.kind == "table" else holder_of(it.kind, it.fqn)
        groups[(it.kind, *holder)].add(it.fqn)
    totals = Counter(it.kind for it in assets)

    def read(group: tuple[str, ...]) -> list[StoredAsset]:
        (kind, holder_kind, holder), fqns = group, groups[group]
        most = MOST_BY_NAME if totals[kind] <= MOST_BY_NAME else _MOST_BY_NAME_AMONG_MANY
        found: Iterable[StoredAsset] | None = read_by_name(server, kind, fqns, most=most)
        if found is None:
            found = server.assets.inside(Asset.new(holder_kind, *names.split(holder)), kind)
        return [it for it in found if it.fqn in fqns]

    return all_of(list(groups), read, "Reading back", LISTING_THREADS)


def tables_for(server: Server, databases: Sequence[StoredAsset], select: Selector | None) -> list[StoredAsset]:
    """At least the tables of these databases that the selector matches. Without one, all of them."""
    if select is None or (chosen := _matching(databases, select.database)) is None:
        return _inside(server, databases, "table")
    if select.schema or _are_plain(select.table):
        schemas = _by_name(server, chosen, "databaseSchema", select.schema) or _inside(server, chosen, "databaseSchema")
        if (matched := _matching(schemas, select.schema)) is None:
            return _inside(server, databases, "table")
        if tables := _by_name(server, matched, "table", select.table):
            return tables
        if select.schema and len(matched) <= MOST_BY_NAME:
            return _inside(server, matched, "table")
    return _inside(server, chosen, "table")


def tables_named(server: Server, databases: Sequence[StoredAsset], only: Sequence[str]) -> list[StoredAsset] | None:
    """The tables that `only` names with their schemas, as in `sales.orders`. None unless each name finds one."""
    fqns = {
        fqn
        for name in only
        for database in databases
        for prefix in ("", f"{database.place[1]}.", f"{'.'.join(database.place)}.")
        if name.startswith(prefix) and (rest := name.removeprefix(prefix))
        for dot in (at for at, character in enumerate(rest) if character == ".")  # either name may hold dots too
        for schema in _children(database.fqn, rest[:dot])
        for fqn in _children(schema, rest[dot + 1 :])
    }
    found = read_by_name(server, "table", fqns, most=_MOST_GUESSES) if _are_plain(only) else None
    return found if found and all(any(is_named(it.place, name) for it in found) for name in only) else None


def _by_name(server: Server, parents: Sequence[StoredAsset], kind: str, globs: Globs) -> list[StoredAsset] | None:
    """The parents' children of these names. None if they are patterns or too many, or one of them finds nothing."""
    fqns = {fqn for parent in parents for name in as_tuple(globs) for fqn in _children(parent.fqn, name)}
    found = read_by_name(server, kind, fqns, most=_MOST_GUESSES) if _are_plain(globs) else None
    return found and _matching(found, globs)


def _matching(assets: Sequence[StoredAsset], globs: Globs) -> list[StoredAsset] | None:
    """Those whose names the globs allow. None if a plain name among them matches nothing."""
    plain = filter(is_plain, as_tuple(globs))
    if not all(any(matches(it.place[-1], name) for it in assets) for name in plain):
        return None
    return [it for it in assets if not globs or matches(it.place[-1], globs)]


def _children(parent: str, name: str) -> set[str]:
    """The FQNs that a typed name can mean. macOS decomposes Korean file names, and people type them composed."""
    spellings = {form for it in (name, trimmed(name)) for form in (normalize("NFC", it), normalize("NFD", it))}
    return {f"{parent}.{names.join(names.entity_name(it))}" for it in spellings if it}


def _inside(server: Server, parents: Sequence[StoredAsset], kind: str) -> list[StoredAsset]:
    return [child for parent in parents for child in server.assets.inside(parent, kind)]


def _are_plain(globs: Globs) -> bool:
    return bool(globs) and all(map(is_plain, as_tuple(globs)))
