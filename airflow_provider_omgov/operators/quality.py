from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.engine.plan import Plan
from airflow_provider_omgov.operators.arguments import flag, instance, several, text, texts, whole_number
from airflow_provider_omgov.operators.measuring import MeasuringOperator
from airflow_provider_omgov.runtime.sources import read_file
from airflow_provider_omgov.spec.globs import Globs
from airflow_provider_omgov.spec.quality import QualityTest

if TYPE_CHECKING:
    from airflow_provider_omgov.openmetadata.server import Server

File = str | PathLike[str]


class QualityTestsOperator(MeasuringOperator):
    """Run the tables' tests, post the results, and fail if a test fails or a contract is broken.

    :param tests: Tests to register and run beside those made in the UI: `QualityTest` objects, or YAML files of them.
    :param contract: One YAML contract, or several. A file is a path, relative to the DAG's folder, or an `s3://` URI.
    :param warn: Globs on a test's name or FQN. Its failure is posted, but does not fail the task.
    :param skip: Globs on tests not to run, such as those of a kind that is not supported.
    :param sql_timeout: Seconds that one custom SQL test may take.
    :param sql_memory: MiB that it may use.
    """

    template_fields = (*MeasuringOperator.template_fields, "tests", "contract", "warn", "skip", "aws_conn_id")
    work = "tests"

    def __init__(
        self,
        *,
        tests: File | Sequence[QualityTest | File] = (),
        contract: File | Sequence[File] | None = None,
        warn: Globs = (),
        skip: Globs = (),
        aws_conn_id: str | None = None,
        sql_timeout: int = 300,
        sql_memory: int = 512,
        **kwargs: Any,
    ) -> None:
        super().__init__(**kwargs)
        self.tests = tests
        self.contract = contract
        self.warn = warn
        self.skip = skip
        self.aws_conn_id = aws_conn_id
        self.sql_timeout = sql_timeout
        self.sql_memory = sql_memory

    def plan(self, server: "Server") -> Plan:
        from airflow_provider_omgov.jobs.rows.quality import Testing, declarations
        from airflow_provider_omgov.jobs.rows.quality.sql import Limits

        tests = []
        for item in several(self.tests):
            if isinstance(item, str | PathLike):
                tests += declarations.read_tests(self._read(item), str(item))
            else:
                tests.append(declarations.checked(instance("tests", item, QualityTest)))
        return Testing(
            server=server,
            reader=self.reader(),
            scope=self.scope(),
            owner=self.claimant,
            tests=tests,
            contracts=[declarations.read_contract(self._read(file), str(file)) for file in several(self.contract)],
            warn=texts("warn", self.warn),
            skip=texts("skip", self.skip),
            sensitive_tags=texts("sensitive_tags", self.sensitive_tags),
            detect_sensitive=flag("detect_sensitive", self.detect_sensitive),
            limits=Limits(whole_number("sql_timeout", self.sql_timeout), whole_number("sql_memory", self.sql_memory)),
            run_started=self.run_started,
            dry_run=self.was_dry,
        ).plan()

    def _read(self, file: File) -> bytes:
        return read_file(str(file), text("aws_conn_id", self.aws_conn_id), self.dag_folder)
