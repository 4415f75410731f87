"""The operators that read a source's rows."""

from typing import TYPE_CHECKING, Any

from airflow_provider_omgov.operators.base import push
from airflow_provider_omgov.operators.job import SourceOperator
from airflow_provider_omgov.spec.jobs import ProfileSpec, QualitySpec, SampleSpec
from airflow_provider_omgov.spec.quality import AUDITED

if TYPE_CHECKING:
    from airflow.sdk import Context


class SampleDataOperator(SourceOperator):
    """Store the first rows of each table as its sample, with sensitive values masked before they are sent."""

    spec_type = SampleSpec
    shown_as = "samples"


class ProfileTablesOperator(SourceOperator):
    """Profile each table that has changed, and record every table's size."""

    spec_type = ProfileSpec
    shown_as = "profiles"


class QualityTestsOperator(SourceOperator):
    """Run the tables' tests, post the results, and fail if a test fails or a contract is broken."""

    spec_type = QualitySpec
    shown_as = "tests"

    def execute(self, context: "Context") -> dict[str, Any]:
        """With `ref`, a real run that passes also pushes the XCom `audited`: by each table's FQN, its snapshot's id."""
        report = super().execute(context)
        # As text, since JavaScript would round an id.
        if audited := {it.entity: it.detail for it in self.report if it.kind == AUDITED and it.detail.isdecimal()}:
            push(context, "audited", audited)
        return report
