"""The failures that the SDK only logs."""

import logging
import re
import sys
from traceback import walk_stack

from airflow_provider_omgov.common.change import Change

_LOST_WORK = re.compile(
    r"Fetching \w+ (list|names) failed|Skipping (table|view) |Failed to read queries|Unexpected value error when"
    r"|Error processing (view|query_dict) |Error trying to close the step|(Process|Thread) \S+ timed out"
)
_LOST_COLUMNS = re.compile(r"Unexpected (exception|error) (getting columns|processing column)")
_COUNTED_ELSEWHERE = ("status", "step", "client", "workflow_output_handler")


class UnreadColumnsError(Exception):
    """Fails a table whose columns were not read. Writing it would drop their descriptions and tags."""


class LoggedFailures(logging.Handler):
    """Collects the SDK's logged errors and lost work as failures, and its other swallowed exceptions as skips."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.found: list[Change] = []
        self.is_running = False

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        # The SQL parsers complain whenever one of them hands a statement on to the next.
        if record.module in _COUNTED_ELSEWHERE or "/ingestion/lineage/" in record.pathname:
            return
        # At the start, the optional steps of the connection test may fail. But some connectors list in `prepare`.
        if not self.is_running and all(frame.f_code.co_name != "prepare" for frame, _ in walk_stack(None)):
            return
        if _LOST_COLUMNS.match(text) and not isinstance(sys.exc_info()[1], UnreadColumnsError):
            raise UnreadColumnsError(f"left as it was. {text}")  # through the SDK's log call, to fail its table
        if record.levelno >= logging.ERROR or _LOST_WORK.match(text):
            self.found.append(Change(record.module, "failed", text, "step"))
        elif sys.exc_info()[1] and not text.startswith("No implementation found"):  # a metric that the database lacks
            self.found.append(Change(record.module, "skipped", text, "step"))
