"""Each task's selector, which is noted on the databases that it works in.

With it a task finds the tables that it used to select without listing them all, and other tasks can tell that a table
has moved out of its reach. While a task changes its selector, the note has both the old and the new one.
"""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import lru_cache, partial

from airflow_provider_omgov.engine.edits import plan_edit
from airflow_provider_omgov.engine.plan import Step
from airflow_provider_omgov.engine.restrictions import selector_json
from airflow_provider_omgov.engine.selection import selects
from airflow_provider_omgov.openmetadata import names
from airflow_provider_omgov.openmetadata.drafts import is_made_up
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.errors import ForbiddenError
from airflow_provider_omgov.openmetadata.server import Server
from airflow_provider_omgov.openmetadata.stored import StoredAsset
from airflow_provider_omgov.spec.selector import Selector

log = logging.getLogger(__name__)


@lru_cache(maxsize=256)  # it is asked for each table, and a stored asset never changes
def noted_selectors(database: StoredAsset, claimant: str) -> Sequence[Selector]:
    return [Selector(**it) for it in database.load().state.selectors.get(claimant, ())]


def may_select(server: Server, claimant: str, asset: Asset) -> bool:
    """Whether another task selects an asset, or has noted no selector. It is read now: that task may be running."""
    database = asset.kind == "table" and server.assets.find_stored("database", names.join(*asset.place[:2]))
    noted = noted_selectors(database, claimant) if database else []
    return not noted or any(selects(it, asset) for it in noted)


def note_selectors(
    server: Server, database: StoredAsset, claimant: str, selectors: Sequence[Selector], needs: Sequence[Step] = ()
) -> Iterator[Step]:
    """The step, if one is needed, that notes these as the claimant's selectors."""
    wanted = list({str(it): it for it in map(selector_json, selectors)}.values())

    def edit(draft: Asset) -> list[str]:
        if draft.state.selectors.get(claimant, []) != wanted:
            draft.state.selectors[claimant] = wanted
        return []

    def write(step: Step) -> None:
        try:
            step.write()
        except ForbiddenError:
            if noted_selectors(database, claimant):  # a task can do without a note, but an outdated one misleads others
                raise
            log.warning("The token may not edit %s, so this task lists all the tables of its service.", database.fqn)

    if isinstance(step := plan_edit(server, database, edit), Step):
        # It joins the creation of a new database. Otherwise it stays apart, since it may be refused.
        apart = Step(step.changes, partial(write, step), needs=needs, content=step.content, drafts=step.drafts)
        yield replace(step if is_made_up(database.id) else apart, counted=False)
