"""Recognises Lakekeeper, which does not name itself, by the configuration that it gives."""

import re
from collections.abc import Mapping
from typing import Any

_WAREHOUSE_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def is_lakekeeper(configuration: Mapping[str, Any]) -> bool:
    return "rest-page-size" in configuration and bool(_WAREHOUSE_ID.fullmatch(configuration.get("prefix", "")))
