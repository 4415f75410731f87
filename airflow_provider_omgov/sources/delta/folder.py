"""The files in a table's folder. A log may name any URI, but nothing outside that folder is opened."""

import re

from airflow_provider_omgov.common.buckets import split_uri
from airflow_provider_omgov.common.errors import ContentError, SourceError
from airflow_provider_omgov.sources.files.formats import TableFiles
from airflow_provider_omgov.sources.stores import File, Store

_SCHEME = re.compile(r"[a-z][a-z0-9]*:(?=/)", re.IGNORECASE)


class TableFolder:
    """A table's files as they were listed, by their paths from its folder."""

    def __init__(self, store: Store, found: TableFiles) -> None:
        self.store, self.location = store, store.uri(found.path)
        self._prefix = f"{found.path}/" if found.path else ""
        self.files = {self.path_of(file): file for file in found.files}

    def path_of(self, file: File) -> str:
        return file.key.removeprefix(self._prefix)

    def find(self, path: str) -> File:
        """The file at an absolute URI, or at a path from the folder."""
        own = f"{_without_scheme(self.location).rstrip('/')}/"
        is_absolute = path.startswith("/") or _SCHEME.match(path)
        inside = _without_scheme(path).removeprefix(own) if is_absolute else path
        if (is_absolute and not _without_scheme(path).startswith(own)) or ".." in inside.split("/"):
            # The URI is not repeated: it may hold a signature.
            raise ContentError(
                f"{self.location}: its log names files outside its folder, as a shallow clone's does, and those are "
                "never opened; make it a deep clone, or exclude it from the tasks that read rows"
            )
        if inside not in self.files:
            raise SourceError(
                f"{self.location}: its log names {inside}, which was not listed; run again, and if it is still "
                "missing, repair the table with FSCK"
            )
        return self.files[inside]


def _without_scheme(uri: str) -> str:
    """Writers spell one place in several ways, such as s3 and s3a, Azure's blob and dfs, or file:/ and file:///."""
    if found := split_uri(uri):
        uri = f"{found[0]}/{found[1]}"
    return uri[scheme.end() if (scheme := _SCHEME.match(uri)) else 0 :].lstrip("/")
