"""What no write of a workflow may do: make a restricted asset visible, or lose a sensitive tag."""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial

from airflow_provider_omgov.engine.restrictions import apply_restrictions, stored_restrictions
from airflow_provider_omgov.engine.summaries import listed
from airflow_provider_omgov.openmetadata.agents import type_of
from airflow_provider_omgov.openmetadata.entities import NOT_SENSITIVE, SENSITIVE, Asset, Column, Label, Labelled
from airflow_provider_omgov.openmetadata.kinds import ASSETS_OF_SERVICE
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import AnyAsset, Loading, StoredAsset

MAX_NOTED = 1000
Assets = Loading[tuple[str, str]]
"""By kind and FQN."""


def assets_in(server: Server, *services: AnyAsset, deleted_too: bool = False) -> Assets:
    inside = partial(server.assets.inside, deleted_too=deleted_too)
    lists: list[tuple[AnyAsset, str]] = []
    for service in services:
        if service.kind == "databaseService":
            lists += [*((it, "table") for it in inside(service, "database")), (service, "storedProcedure")]
        else:
            lists += [(service, kind) for kind in ASSETS_OF_SERVICE[service.kind]]
    return Loading({(kind, it.fqn): it for parent, kind in lists for it in inside(parent, kind)})


class Lookalikes:
    """Finds the sensitive assets that a new one resembles. To the SDK, a renamed or moved table is a new one."""

    def __init__(self, known: Iterable[Asset]) -> None:
        self._known = known

    def of(self, new: Asset, still_there: Collection[str] = ()) -> Iterator[Asset]:
        """Yield the sensitive assets that share two thirds of their column names with the new one.

        One whose FQN is `still_there` must share all: the new asset is then its copy, or was moved aside for it.
        """
        mine = _column_names(new)
        for old, theirs in self._sensitive if mine else ():
            is_similar = 3 * len(mine & theirs) >= 2 * max(len(mine), len(theirs))
            if old.kind == new.kind and (mine == theirs if old.fqn in still_there else is_similar):
                yield old.load()

    @cached_property
    def _sensitive(self) -> list[tuple[StoredAsset, set[str]]]:
        found = (it for it in self._known if any(SENSITIVE in part.tag_names for part in it.parts().values()))
        return [(StoredAsset.of(asset), _column_names(asset)) for asset in found]


def _column_names(asset: Asset) -> set[str]:
    return {column.name.casefold() for column in asset.columns}


def protections(server: Server) -> Callable[[], "Protection"]:
    """Return a maker of one `Protection` for each request. They list a service once, for its first new asset."""

    @cache
    def lookalikes_in(service: str) -> Lookalikes:
        return Lookalikes(assets_in(server, *server.assets.services(service), deleted_too=True).values())

    return partial(Protection, server, lookalikes_in)


class Protection:
    """Reviews the assets of one request, before it is sent.

    A sensitive tag that cannot be part of the write is noted in the asset's state, and `settle` adds it afterwards.
    The note is stored no later than the write, so the next run finishes the work of one that was killed.
    """

    def __init__(self, server: Server, lookalikes_in: Callable[[str], Lookalikes]) -> None:
        self._lookalikes_in = lookalikes_in
        self._excludes, self._settle_terms = server.vocabulary.excludes, server.assets.settle_terms
        self._restrictions = cache(partial(stored_restrictions, server))

    def __call__(self, stored: Asset | None, draft: Asset) -> list[str]:
        """Add to the draft the labels that it must have. Returns the reasons, if any, not to write it."""
        if stored is None:
            self.note_inherited_tags(draft)
            return apply_restrictions(self._restrictions(draft.place[0]), draft)
        if stored.tag_names - {label.tag for label in draft.own_labels}:
            hiding = {SENSITIVE, *(restriction.tag for restriction in self._restrictions(draft.place[0]))}
            self._insist(draft, _bringing(stored, hiding))
        self._tag_noted(draft, except_paths=stored.parts())
        _note_changing_columns(stored, draft)

        lost: list[str] = []
        new: list[str] = []
        self._follow(stored.columns, draft.columns, lost, new)
        if draft.columns_by_path().keys() - stored.columns_by_path().keys():  # terms may have followed a column
            self._settle_terms(stored, draft)
        if not (lost and new):
            return []
        return [
            f"its sensitive column {listed(lost)} is gone while {listed(new)} appears, so it was left as it is; "
            f"if the source is right, take {SENSITIVE} off the old column, run again, and tag the new one if need be"
        ]

    def note_inherited_tags(self, new: Asset, still_there: Collection[str] = ()) -> None:
        """Note the parts of a new asset that are sensitive in an asset that it may have been."""
        olds = self._lookalikes_in(new.place[0]).of(new, still_there) if new.columns else ()
        new.state.sensitive_gone = sorted({path for old in olds for path in self._inherited(old, new.clone())})

    def settle(self, asset: Asset) -> None:
        """After a write: tag the noted parts that the asset has, and forget those."""
        self._tag_noted(asset)
        present = {path.casefold() for path in asset.parts()}
        asset.state.sensitive_gone = [path for path in asset.state.sensitive_gone if path.casefold() not in present]

    def _inherited(self, old: Asset, new: Asset) -> Iterator[str]:
        """The paths that `old` makes sensitive. The asset itself stands for a column that cannot be followed."""
        lost: list[str] = []
        unknown: list[str] = []
        self._follow(old.columns, new.columns, lost, unknown)
        if SENSITIVE in old.tag_names or (lost and unknown):
            yield ""
        yield from (path for path, column in new.columns_by_path().items() if SENSITIVE in column.tag_names)

    def _tag_noted(self, asset: Asset, except_paths: Collection[str] = ()) -> None:
        noted = {path.casefold() for path in asset.state.sensitive_gone}
        for path, part in asset.parts().items():
            if path.casefold() in noted and path not in except_paths and SENSITIVE not in part.tag_names:
                self._insist(part, [Label.automated(SENSITIVE)])

    def _follow(self, olds: Sequence[Column], news: Sequence[Column], lost: list[str], unknown: list[str]) -> None:
        """Carry tags to what each column has become. Notes the sensitive ones left over, and the untagged new ones."""
        pairs, gone, arrived = _paired(olds, news)
        lost += (it.name for column in gone for it in _sensitive_in([column]))
        unknown += (column.name for column in arrived if SENSITIVE not in column.tag_names)
        for old, new in pairs:
            self._insist(new, _bringing(old, {SENSITIVE}))
            is_same = (old.name, type_of(old)) == (new.name, type_of(new))
            for label in () if is_same else old.own_labels:
                is_in_doubt = label.tag == NOT_SENSITIVE and old.name.casefold() != new.name.casefold()
                if not (is_in_doubt or any(it.tag == label.tag or self._excludes(it, label) for it in new.tags)):
                    new.tags.append(label)
            if is_same and new.children:
                self._follow(old.children or (), new.children, lost, unknown)
            else:  # the server stores no tags inside a changed column, so the column itself stands for its fields
                for field in _sensitive_in(old.children or ()):
                    self._insist(new, _bringing(field, {SENSITIVE}))

    def _insist(self, part: Labelled, labels: Sequence[Label]) -> None:
        """Add the labels, in place of any that exclude them."""
        for label in labels:
            if all(it.tag != label.tag for it in (part.tags if label.is_derived else part.own_labels)):
                part.tags = [*(it for it in part.tags if not self._excludes(it, label)), label]


def _note_changing_columns(stored: Asset, draft: Asset) -> None:
    """Note the sensitive columns that the write drops or changes, so that a later run can still tag them.

    A lost privilege drops a column that then returns. And the server loses the tags of one whose case changes.
    """
    columns = draft.columns_by_path()
    changing = [
        path
        for path, old in stored.columns_by_path().items()
        if SENSITIVE in old.tag_names and (path not in columns or type_of(columns[path]) != type_of(old))
    ]
    draft.state.sensitive_gone = list(dict.fromkeys([*draft.state.sensitive_gone, *changing]))[-MAX_NOTED:]


def _paired(
    olds: Sequence[Column], news: Sequence[Column]
) -> tuple[list[tuple[Column, Column]], list[Column], list[Column]]:
    """The columns that are the same, those that are gone and those that are new.

    Names decide, in any case. If one is then left on each side, and they have one type, it was renamed. Positions are
    no guide: the 1.12 SDK puts every new name last.
    """
    pairs = []
    for key in (str, str.casefold):
        by_name = {key(column.name): column for column in olds}
        found = [(by_name.pop(key(it.name)), it) for it in news if key(it.name) in by_name]
        taken = {id(column) for pair in found for column in pair}
        olds, news = ([it for it in side if id(it) not in taken] for side in (olds, news))
        pairs += found
    if len(olds) == len(news) == 1 and type_of(olds[0]) == type_of(news[0]):
        return [*pairs, (olds[0], news[0])], [], []
    return pairs, list(olds), list(news)


def _sensitive_in(columns: Sequence[Column]) -> Iterator[Column]:
    for column in columns:
        if SENSITIVE in column.tag_names:
            yield column
        yield from _sensitive_in(column.children or ())


def _bringing(part: Labelled, tags: Collection[str]) -> list[Label]:
    """The labels by which a part has these tags: the tags themselves, and the terms that bring them."""
    by_term = any(label.is_derived and label.tag in tags for label in part.tags)
    return [label for label in part.tags if label.tag in tags or (by_term and label.source == "Glossary")]
