"""What the hooks share: reading a connection, testing it, and its form."""

import json
import os
from contextlib import suppress
from functools import cached_property
from inspect import getattr_static
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import BaseHook

from airflow_provider_omgov.common.change import explain
from airflow_provider_omgov.common.errors import ConfigurationError
from airflow_provider_omgov.provider_info import SECRET_PREFIX

if TYPE_CHECKING:
    from airflow.sdk import Connection


class ConnectionHook(BaseHook):
    """Reads one connection, tests it, and draws its form."""

    form: ClassVar[dict[str, Any]]
    conn_id: str

    @cached_property
    def connection(self) -> "Connection":
        return read_connection(self.conn_id)

    @cached_property
    def extras(self) -> dict[str, Any]:
        """The extras, without the empty ones that the UI stores for blank fields, and with `secret_x` named `x`."""
        given = {name: value for name, value in self.connection.extra_dejson.items() if value not in (None, "")}
        hidden = {name: value for name, value in given.items() if name.startswith(SECRET_PREFIX)}
        shown = {name: value for name, value in given.items() if name not in hidden}
        return shown | {name.removeprefix(SECRET_PREFIX): value for name, value in hidden.items()}

    def test_connection(self) -> tuple[bool, str]:
        try:
            return True, self.probe()
        except Exception as error:
            return False, explain(error)

    def probe(self) -> str:
        raise NotImplementedError

    # Airflow 3.1 asks the hook for its form. Later versions read the same from the provider's info.

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        for name in ("get_ui_field_behaviour", "get_connection_form_widgets"):
            setattr(cls, name, getattr_static(cls, name))  # Airflow ignores them where they are only inherited

    @classmethod
    def get_ui_field_behaviour(cls) -> dict[str, Any]:
        return {name.replace("-", "_"): value for name, value in cls.form["ui-field-behaviour"].items()}

    @classmethod
    def get_connection_form_widgets(cls) -> dict[str, Any]:
        from flask_appbuilder.fieldwidgets import BS3PasswordFieldWidget, BS3TextFieldWidget
        from wtforms import PasswordField, StringField

        def widget(field: dict[str, Any]) -> Any:
            secret = field["schema"].get("format") == "password"
            kind, drawn = (PasswordField, BS3PasswordFieldWidget) if secret else (StringField, BS3TextFieldWidget)
            return kind(field["label"], description=field["description"], widget=drawn())

        return {name: widget(field) for name, field in cls.form["conn-fields"].items()}


def read_connection(conn_id: str) -> "Connection":
    from airflow.exceptions import AirflowNotFoundException

    try:
        connection = BaseHook.get_connection(conn_id)
    except AirflowNotFoundException:  # also what Airflow makes of a secrets backend that fails
        if os.environ.get(variable := f"AIRFLOW_CONN_{conn_id.upper()}"):
            step = "write it as JSON with double quotes, or as a URI with its password percent-encoded"
            raise ConfigurationError(f"Airflow cannot read the variable {variable}; {step}.") from None
        raise ConfigurationError(
            f'Airflow has no connection "{conn_id}"; add it under Admin > Connections (for tasks only), '
            f"set the variable {variable}, or check the secrets backend that holds it."
        ) from None
    with suppress(ValueError):
        if isinstance(json.loads(connection.extra or "{}"), dict):
            return connection
    # Airflow would go on without them, and so to AWS in place of the endpoint that they name.
    raise ConfigurationError(
        f'The extras of connection "{conn_id}" are not a JSON object; write one, with double quotes.'
    )
