"""Describes how a class or function is called, in the plain values of `public_names.yaml`."""

import dataclasses
import inspect
import json
from pathlib import Path

import yaml

PUBLIC_NAMES = Path(__file__).with_name("public_names.yaml")
REQUIRED = "(required)"


def released():
    return yaml.safe_load(PUBLIC_NAMES.read_text())


def parameters(target):
    """By name. Those of an operator include what its base classes in this package take."""
    signatures = [inspect.signature(target)]
    if inspect.isclass(target):
        ours = (it for it in target.__mro__ if it.__module__.startswith("airflow_provider_omgov"))
        signatures = [inspect.signature(it.__init__) for it in ours if "__init__" in vars(it)]
    found = {}
    for signature in signatures:
        for name, parameter in signature.parameters.items():
            if name != "self" and parameter.kind is not parameter.VAR_KEYWORD:
                found.setdefault(name, parameter)
    return found


def positional(target):
    return [name for name, it in parameters(target).items() if it.kind is not it.KEYWORD_ONLY]


def defaults(target):
    """As JSON has them, so that an empty tuple equals an empty list."""
    found = {name: REQUIRED if it.default is it.empty else it.default for name, it in parameters(target).items()}
    for field in dataclasses.fields(target) if dataclasses.is_dataclass(target) else ():
        if field.name in found and callable(field.default_factory):
            found[field.name] = field.default_factory()
    return json.loads(json.dumps(found, default=dict))
