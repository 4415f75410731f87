"""Connections from wherever Airflow keeps them: a secrets backend, the environment or its database."""

import os
from typing import Any

from airflow.exceptions import AirflowNotFoundException
from airflow.sdk import BaseHook, Connection

from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.connections import HOW_TO_WRITE, variable_of


def find_connection(conn_id: str) -> Connection:
    try:
        return BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:  # also what Airflow makes of a secrets backend that fails
        if os.environ.get(variable := variable_of(conn_id)):
            raise ConfigurationError(f"Airflow cannot read the variable {variable}; {HOW_TO_WRITE}.") from None
        raise ConfigurationError(
            f'Airflow has no connection "{conn_id}"; add it under Admin > Connections (for tasks only), '
            f"set the variable {variable}, or check the secrets backend that holds it."
        ) from None


def open_s3(connection: Connection | None, config: dict[str, Any]) -> Any:
    from airflow.providers.amazon.aws.hooks.s3 import S3Hook

    hook = S3Hook(aws_conn_id=connection.conn_id if connection else None, config=config)
    # Left to read the connection itself, it only warns when that fails, and goes to AWS instead.
    hook.get_connection = lambda conn_id: connection  # type: ignore[method-assign,assignment,return-value]
    return hook.get_conn()
