"""The arguments of the jobs that import glossaries, and that retire them."""

from pydantic import model_validator
from typing_extensions import Self

from airflow_provider_omgov.spec.arguments import (
    Flag,
    OptionalText,
    Options,
    Text,
    Texts,
)
from airflow_provider_omgov.spec.jobs.base import JobSpec, Prune
from airflow_provider_omgov.spec.names import check_name


class GlossarySpec(JobSpec):
    job = "jobs.govern.glossary.job:GlossaryImport"

    glossary: Text
    """The glossary's name. It is created if it is missing."""
    file: Text
    """The CSV file, of up to 64 MiB: a bucket's URI, or a path from the folder of the DAG or of the rules file."""
    aws_conn_id: OptionalText = None
    """The connection for a file in a bucket."""
    former_name: OptionalText = None
    """The glossary that the file's full names start with, if it was exported from another."""
    csv_options: Options = {}
    """Options of `CsvSource`, such as `encoding`, for a file whose form is not detected."""
    force: Flag = False
    """Write the file's values even over edits that people made after they were imported."""

    prune: Prune = False
    """Deprecate the terms, and withdraw the values, that this task imported and the file no longer has."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_name("glossary", self.glossary)
        return self

    @property
    def subject(self) -> str:
        return f"glossary {self.glossary}"


class RetireGlossariesSpec(JobSpec):
    """Deprecates the terms that the claimant imported into any glossary but some."""

    job = "jobs.govern.glossary.retire:GlossaryRetirement"

    keep: Texts = ()
    """The glossaries that stay."""
    search: Flag = False
    """Look in every glossary, and not only in those that the claimant's rule set has noted."""
