from typing import Any

from airflow.sdk import BaseOperatorLink


class OpenMetadataLink(BaseOperatorLink):
    """Airflow asks for the link on the worker, when the task ends."""

    name = "OpenMetadata"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return getattr(operator, "page_url", "")
