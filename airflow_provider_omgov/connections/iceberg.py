"""The connection to an Iceberg catalog, as pyiceberg's properties."""

import logging
import os
import re
from typing import Any

from airflow_provider_omgov.connections import ConnectionLike, extras_of, mask_secret, variable_of
from airflow_provider_omgov.provider_info import SECRET_PREFIX
from airflow_provider_omgov.sources.iceberg.errors import secret_values

log = logging.getLogger(__name__)

_HIDDEN_BY_AIRFLOW = re.compile(r"secret|token|password|authorization|api_?key|private_key", re.IGNORECASE)


def catalog_properties(connection: ConnectionLike) -> dict[str, Any]:
    """What pyiceberg needs to open the catalog. Its secrets are masked from here on."""
    properties = {"uri": connection.host.strip().rstrip("/")} if connection.host else {}
    if connection.password:
        properties["credential"] = ":".join(filter(None, (connection.login, connection.password)))
    properties |= extras_of(connection)
    for secret in set(secret_values(properties)):
        mask_secret(secret)
    if not os.environ.get(variable_of(connection.conn_id)):  # the UI does not show those
        _warn_of_readable_secrets(connection)
    return properties


def _warn_of_readable_secrets(connection: ConnectionLike) -> None:
    for name, value in {"uri": connection.host, **connection.extra_dejson}.items():
        if isinstance(value, str) and not _HIDDEN_BY_AIRFLOW.search(name) and any(secret_values({name: value})):
            advice = f'keep it in the extra "{SECRET_PREFIX}{name}" instead'
            log.warning(
                "Airflow's UI shows the secret in %s of the connection %s; %s", name, connection.conn_id, advice
            )
