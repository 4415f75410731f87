"""The operators that read a source's rows."""

from airflow_provider_omgov.operators.job import SourceOperator
from airflow_provider_omgov.spec.jobs import ProfileSpec, QualitySpec, SampleSpec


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
