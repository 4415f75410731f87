from collections.abc import Callable

from airflow_provider_omgov.openmetadata.access import Access
from airflow_provider_omgov.openmetadata.assets import Assets
from airflow_provider_omgov.openmetadata.case_copies import CaseCopies
from airflow_provider_omgov.openmetadata.contracts import Contracts
from airflow_provider_omgov.openmetadata.entities import Asset
from airflow_provider_omgov.openmetadata.extras import Extras
from airflow_provider_omgov.openmetadata.glossaries import Glossaries
from airflow_provider_omgov.openmetadata.http import Http, segment
from airflow_provider_omgov.openmetadata.insights import Insights
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.lineage import Lineage
from airflow_provider_omgov.openmetadata.organization import Units
from airflow_provider_omgov.openmetadata.people import People
from airflow_provider_omgov.openmetadata.pipelines import Pipelines
from airflow_provider_omgov.openmetadata.profiles import Profiles
from airflow_provider_omgov.openmetadata.properties import Properties
from airflow_provider_omgov.openmetadata.quality import Quality
from airflow_provider_omgov.openmetadata.result_purge import ResultPurge
from airflow_provider_omgov.openmetadata.runs import Runs
from airflow_provider_omgov.openmetadata.samples import Samples
from airflow_provider_omgov.openmetadata.usage import Usage
from airflow_provider_omgov.openmetadata.vocabulary import Vocabulary


class Server:
    """OpenMetadata for the length of one task. Threads share it."""

    def __init__(self, http: Http) -> None:
        self.http = http
        self.access = Access(http)
        self.properties = Properties(http)
        self.vocabulary = Vocabulary(http)
        self.assets = Assets(http, self.properties, self.vocabulary)
        self.case_copies = CaseCopies(http, self.vocabulary)
        self.contracts = Contracts(http)
        self.extras = Extras(http, self.assets)
        self.glossaries = Glossaries(http, self.properties)
        self.insights = Insights(http)
        self.lineage = Lineage(http)
        self.people = People(http)
        self.pipelines = Pipelines(http, self.properties)
        self.profiles = Profiles(http)
        self.quality = Quality(http)
        self.purge = ResultPurge(http, self.quality, self.assets)
        self.runs = Runs(http)
        self.samples = Samples(http)
        self.units = Units(http, self.people)
        self.usage = Usage(http)
        self.version = http.server_version

    def delete_rows(self, table: Asset, hides: Callable[[str], bool] = bool) -> None:
        """Delete the cells that the server holds of a table: its sample, failed rows and results by dimension.

        With `hides`, only those results go that show a column for whose path it holds.
        """
        self.samples.delete(table)
        self.purge.values(table, self.quality.even_masked(table), hides)


def page_url(root: str, kind: str, fqn: str) -> str:
    """An entity's page in the UI. The kind `lineage` is a table's lineage tab."""
    if kind == "lineage":
        return page_url(root, "table", fqn) + "/lineage"
    section = {"policy": "settings/access/policies", "glossary": "glossary"}.get(kind) or KINDS[kind].page
    return f"{root}/{section}/{segment(fqn)}"
