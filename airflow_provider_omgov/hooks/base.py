"""What the hooks share: reading a connection, testing it, and its form."""

from functools import cached_property
from inspect import getattr_static
from typing import TYPE_CHECKING, Any, ClassVar

from airflow.sdk import BaseHook

from airflow_provider_omgov.common.change import explain
from airflow_provider_omgov.connections import extras_of, read_connection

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
        return extras_of(self.connection)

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
