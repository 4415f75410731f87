from typing import Any

from airflow.sdk import BaseOperatorLink


class OpenMetadataLink(BaseOperatorLink):
    """The button that opens a task's result in OpenMetadata. Airflow asks for it when the task ends."""

    name = "OpenMetadata"

    def get_link(self, operator: Any, *, ti_key: Any) -> str:
        return getattr(operator, "page_url", "")
