from collections.abc import Mapping
from os import PathLike
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators.arguments import flag, mapping, text
from airflow_provider_omgov.operators.base import GovernanceOperator
from airflow_provider_omgov.runtime.sources import read_file
from airflow_provider_omgov.spec.globs import trimmed

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.server import Server


class ImportGlossaryOperator(GovernanceOperator):
    """Create and update a glossary's terms from a CSV file. Nothing is written unless the whole file is right.

    :param file: A path, relative to the DAG's folder, or an `s3://` URI read through `aws_conn_id`.
    :param former_name: The glossary that the file's full names start with, if it was exported from another.
    :param csv_options: Those of `CsvSource`, such as `encoding`, where the file is not recognised by itself.
    :param force: Write the file's values even over edits that people made after they were imported.
    """

    template_fields = (
        *GovernanceOperator.template_fields,
        "glossary",
        "file",
        "aws_conn_id",
        "former_name",
        "csv_options",
        "force",
    )

    def __init__(
        self,
        *,
        glossary: str,
        file: str | PathLike[str],
        aws_conn_id: str | None = None,
        former_name: str | None = None,
        csv_options: Mapping[str, Any] | None = None,
        force: bool | str = False,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.glossary = glossary
        self.file = file
        self.aws_conn_id = aws_conn_id
        self.former_name = former_name
        self.csv_options = csv_options
        self.force = force

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.jobs.govern import glossary

        file = trimmed(str(self.file))
        return glossary.plan(
            server,
            text("glossary", self.glossary) or "",
            read_file(file, text("aws_conn_id", self.aws_conn_id), self.dag_folder),
            file=file,
            csv_options=mapping("csv_options", self.csv_options),
            former_name=text("former_name", self.former_name),
            owner=self.claimant,
            only=self.only_globs,
            force=flag("force", self.force),
        )
