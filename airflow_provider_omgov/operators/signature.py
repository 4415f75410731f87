"""Derives an operator's constructor, templated fields and parameter docs from the declarations of its arguments."""

from collections.abc import Mapping
from inspect import Parameter, Signature, cleandoc
from typing import Any

from pydantic.fields import FieldInfo

_SELF, _KWARGS = Parameter("self", Parameter.POSITIONAL_OR_KEYWORD), Parameter("kwargs", Parameter.VAR_KEYWORD)


def take_arguments(operator: Any, fields: Mapping[str, FieldInfo]) -> None:
    """Give the operator class an `__init__` that keeps each argument as it was given, in an attribute of its name.

    They are checked only when the task runs, as any of them may be a template until then. Airflow reads the signature
    to fill in `default_args`, to check `partial()` and `expand()`, and to name missing arguments.
    """

    def __init__(self: Any, **kwargs: Any) -> None:
        given = {name: kwargs.pop(name) if name in kwargs else field.get_default() for name, field in fields.items()}
        super(operator, self).__init__(**kwargs)
        for name, value in given.items():
            setattr(self, name, value)
        self.after_init()

    fields = dict(sorted(fields.items(), key=lambda it: not it[1].is_required()))
    parameters = [_parameter(name, field) for name, field in fields.items()]
    __init__.__signature__ = Signature([_SELF, *parameters, _KWARGS], return_annotation=None)  # type: ignore[attr-defined]
    __init__.__qualname__, __init__.__module__ = f"{operator.__qualname__}.__init__", operator.__module__
    described = (f":param {name}: {field.description}" for name, field in fields.items())
    operator.__init__ = __init__
    operator.template_fields = tuple(fields)
    operator.__doc__ = "\n".join([cleandoc(operator.__doc__ or ""), "", *described])


def _parameter(name: str, field: FieldInfo) -> Parameter:
    default = Parameter.empty if field.is_required() else field.get_default()
    return Parameter(name, Parameter.KEYWORD_ONLY, default=default, annotation=field.annotation)
