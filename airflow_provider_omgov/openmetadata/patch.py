"""The narrowest JSON patch between two versions of an asset, and how to apply one without losing another's edit."""

from collections.abc import Callable, Iterator
from typing import Any, TypeVar

from tenacity import RetryError, Retrying, TryAgain, retry_never, stop_after_attempt

from airflow_provider_omgov.common.errors import ConfigurationError, OmgovError
from airflow_provider_omgov.openmetadata import releases
from airflow_provider_omgov.openmetadata.descriptions import gist, storable
from airflow_provider_omgov.openmetadata.entities import Asset, Column, Label, Labelled, own
from airflow_provider_omgov.openmetadata.errors import PatchRefusedError, RejectedError, ServerError
from airflow_provider_omgov.openmetadata.http import Http
from airflow_provider_omgov.openmetadata.kinds import KINDS
from airflow_provider_omgov.openmetadata.wire import Entity, Ref

Operation = dict[str, Any]
CONFLICT_ATTEMPTS = 8
# Servers differ in how they answer a failed `test`.
_MAYBE_CONFLICT = (400, 409, 412, 500)
_COMMON = ("tags", "description", "owners", "domains", "extension", "schemaDefinition")
DEFINITION = {"table_type", "table_constraints", "table_partition", "schema_definition", "location_path", "file_format"}


_Entity = TypeVar("_Entity", bound=Entity)


def patch_carefully(
    http: Http, route: str, entity: _Entity, plan: Callable[[_Entity], list[Operation]], read: Callable[[], _Entity]
) -> Any:
    """Apply `plan(entity)` only to the entity as it was read. If somebody got in between, read and plan again.

    Returns the server's reply, or None if there was nothing to change.
    """
    operations = plan(entity)

    def send() -> Any:
        nonlocal entity, operations
        if not operations:
            return None
        try:
            version = entity.version if _may_lock(http, operations) else None
            return http.patch(f"{route}/{entity.id}", [unchanged(entity), *operations], version)
        except ServerError as error:
            if error.status not in _MAYBE_CONFLICT:
                raise
            refused = entity.updated_at, operations
            operations = plan(entity := read())
            if (entity.updated_at, operations) != refused or error.status == 412:
                raise TryAgain from None
            if isinstance(error, PatchRefusedError):  # nobody got in between, so the patch itself is at fault
                raise RejectedError(str(error), error.status) from None
            raise

    try:
        return Retrying(retry=retry_never, stop=stop_after_attempt(CONFLICT_ATTEMPTS))(send)
    except RetryError:
        raise OmgovError(
            f"{entity.name} was edited by somebody else during each of {CONFLICT_ATTEMPTS} tries; run again"
        ) from None


def _may_lock(http: Http, operations: list[Operation]) -> bool:
    """Whether the patch can carry If-Match and still be stored whole."""
    return not http.has(releases.IF_MATCH_DROPS_EDITS) or all(it["path"].split("/")[1] in _COMMON for it in operations)


def add(path: str, value: Any) -> Operation:
    return {"op": "add", "path": path, "value": value}


def remove(path: str) -> Operation:
    return {"op": "remove", "path": path}


def expect(path: str, value: Any) -> Operation:
    """The whole patch fails unless this holds."""
    return {"op": "test", "path": path, "value": value}


def unchanged(entity: Entity) -> Operation:
    """A person's quick edits fold into one version, so the version alone proves nothing."""
    return expect("/updatedAt", entity.updated_at)


def difference(before: Asset, after: Asset) -> list[Operation]:
    """Display names are left out: the stock bot may not patch them."""
    if before.state_error:
        raise ConfigurationError(before.state_error)
    operations = list(_labels("", before, after))
    if before.description != after.description and gist(before.description) != gist(after.description):
        operations.append(add("/description", storable(after.description or "")))
    if changed := {field for field in DEFINITION if getattr(before, field) != getattr(after, field)}:
        old, new = (it.model_dump(include=changed, by_alias=True, exclude_defaults=True) for it in (before, after))
        operations += _members("", old, new)
    for field in ("owners", "domains"):
        old_refs, new_refs = ([ref.bare() for ref in own(getattr(asset, field))] for asset in (before, after))
        if old_refs != new_refs:
            operations.append(add(f"/{field}", new_refs))
    operations += _products(own(before.data_products), own(after.data_products))
    if _certified(after) != _certified(before):
        label = after.certification and after.certification.tag_label
        operations.append(add("/certification", certification_json(label)) if label else remove("/certification"))

    columns = "/" + "/".join(KINDS[before.kind].columns_at)
    if same_shape(before.columns, after.columns):
        operations += _columns(columns, before.columns, after.columns)
    else:
        operations.append(add(columns, [column_json(column) for column in after.columns]))

    if before.extension:
        operations += _members("/extension", before.extension, after.properties)
    elif after.properties:
        operations.append(add("/extension", after.properties))

    # The server leaves the definition out of what it patches, so any patch that does not repeat it erases it.
    operations = essence(operations)
    if after.schema_definition and (operations or after.schema_definition != before.schema_definition):
        operations.append(add("/schemaDefinition", after.schema_definition))
    return operations


def essence(operations: list[Operation]) -> list[Operation]:
    """Without the definition, which is only repeated, and which any person's edit erases."""
    return [operation for operation in operations if operation["path"] != "/schemaDefinition"]


def same_definition(before: Asset, after: Asset) -> bool:
    return same_shape(before.columns, after.columns) and all(
        getattr(before, f) == getattr(after, f) for f in DEFINITION
    )


def same_shape(before: list[Column], after: list[Column]) -> bool:
    """Whether the columns differ in nothing but tags and descriptions."""

    def shape(c: Column) -> tuple[Any, ...]:
        sizes = c.data_length, c.precision, c.scale
        type_text = (c.data_type_display or "").lower()  # the server stores it in lower case
        return c.name, c.display_name, c.data_type, type_text, c.array_data_type, c.constraint, sizes

    return len(before) == len(after) and all(
        shape(old) == shape(new) and same_shape(old.children or [], new.children or [])
        for _, old, new in _differing(before, after)
    )


def _differing(before: list[Column], after: list[Column]) -> list[tuple[int, Column, Column]]:
    """The columns that differ in some field, each after its position. Most edits change none."""
    pairs = enumerate(zip(before, after, strict=True))
    return [(index, old, new) for index, (old, new) in pairs if vars(old) != vars(new)]


def column_json(column: Column) -> dict[str, Any]:
    content = column.model_dump(by_alias=True, exclude_defaults=True, exclude={"fully_qualified_name", "children"})
    content["tags"] = [label_json(label) for label in column.stored_labels]
    if column.children is not None:
        content["children"] = [column_json(child) for child in column.children]
    return content


def label_json(label: Label) -> dict[str, Any]:
    return label.model_dump(by_alias=True, exclude_none=True, include=Label.model_fields.keys() - {"waiting_for"})


def certification_json(label: Label) -> dict[str, Any]:
    """The dates are required, but the server sets its own."""
    return {"tagLabel": label_json(label), "appliedDate": 0, "expiryDate": 0}


def _certified(asset: Asset) -> str | None:
    return asset.certification.tag_label.tag if asset.certification else None


def _products(before: list[Ref], after: list[Ref]) -> Iterator[Operation]:
    # One at a time: adding assets from a product's own page gives them no new version.
    old, new = ({it.id for it in refs} for refs in (before, after))
    for index, product in reversed(list(enumerate(before))):
        if product.id not in new:
            yield expect(f"/dataProducts/{index}/id", product.id)
            yield remove(f"/dataProducts/{index}")
    # With its name, by which the server sorts them before it looks any up.
    yield from (add("/dataProducts/-", it.as_json()) for it in after if it.id not in old)


def _columns(path: str, before: list[Column], after: list[Column]) -> Iterator[Operation]:
    for index, old, new in _differing(before, after):
        if (old.description or "") != (new.description or ""):
            yield add(f"{path}/{index}/description", new.description or "")
        if (old.extension or {}) != (new.extension or {}):
            at = f"{path}/{index}/extension"
            yield add(at, new.extension) if new.extension else remove(at)
        if path == "/mlFeatures" and new.stored_labels and not old.tags:  # a feature may have no list to add to
            yield add(f"{path}/{index}/tags", [])
        yield from _labels(f"{path}/{index}", old, new)
        yield from _columns(f"{path}/{index}/children", old.children or [], new.children or [])


def _labels(path: str, before: Labelled, after: Labelled) -> Iterator[Operation]:
    # One label at a time: tagging from a tag's own page makes no new version, and must survive too.
    for index, label in reversed(list(enumerate(before.tags))):
        if label.tag not in after.tag_names and not (label.is_derived or label.waiting_for):
            yield expect(f"{path}/tags/{index}/tagFQN", label.tag)
            yield remove(f"{path}/tags/{index}")
    stored = {label.tag for label in before.stored_labels}
    for label in after.stored_labels:
        if label.tag not in stored:
            yield add(f"{path}/tags/-", label_json(label))


def _members(path: str, before: dict[str, Any], after: dict[str, Any]) -> Iterator[Operation]:
    for name in sorted(before.keys() | after.keys()):
        member = f"{path}/{name.replace('~', '~0').replace('/', '~1')}"
        if name not in after:
            yield remove(member)
        elif before.get(name) != after[name]:
            yield add(member, after[name])
