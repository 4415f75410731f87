"""The server's version and its search settings."""

from airflow_provider_omgov.sandbox import patching, sdk
from airflow_provider_omgov.sandbox.errors import BadRequest
from airflow_provider_omgov.sandbox.routing import Call, Reply, api
from airflow_provider_omgov.sandbox.sdk import Json


@api.on("GET", "system/version", public=True)
def version(_: Call) -> Json:
    return {"version": sdk.VERSION, "revision": "omgov-sandbox", "timestamp": 0}


@api.on("GET", "system/settings/searchSettings")
def search_settings(call: Call) -> Json:
    call.subject.require_admin()  # even to read
    return {"config_type": "searchSettings", "config_value": call.store.search_settings}


@api.on("GET", "system/settings/profilerConfiguration")
def profiler_settings(call: Call) -> Reply:
    """Answer that there are no profiler settings, as a new server does."""
    if not call.subject.is_bot:
        call.subject.require_admin()
    return Reply(204, None)


def _store_settings(call: Call, value: Json) -> Json:
    call.subject.require_admin()
    value = sdk.validated("configuration.searchSettings.SearchSettings", value)
    call.store.search_settings = value | {
        "globalSettings": {"enableAccessControl": False} | value.get("globalSettings", {})
    }
    return search_settings(call)


@api.on("PUT", "system/settings")
def put_settings(call: Call) -> Json:
    body = call.json()
    if not isinstance(body, dict) or body.get("config_type") != "searchSettings":
        raise BadRequest("The sandbox has only the config_type searchSettings")
    return _store_settings(call, body.get("config_value", {}))


@api.on("PATCH", "system/settings/searchSettings")
def patch_settings(call: Call) -> Json:
    return _store_settings(call, patching.apply(search_settings(call)["config_value"], call.patch()))
