"""Repacks the XML of a workbook in memory, a block at a time."""

import io
from collections.abc import Iterable, Iterator
from typing import IO
from zipfile import ZIP_DEFLATED, ZipFile

BLOCK_BYTES = 8 * 2**20


def blocks(stream: IO[bytes], end: bytes, size: int = BLOCK_BYTES) -> Iterator[bytes]:
    """Yield blocks that finish with `end`, and then what is left."""
    rest = b""
    while more := stream.read(size):
        block, found, rest = (rest + more).rpartition(end)
        if found:
            yield block + end
    yield rest


def packed(members: dict[str, Iterable[bytes]]) -> bytes:
    with ZipFile(content := io.BytesIO(), "w", ZIP_DEFLATED, compresslevel=1) as archive:
        for name, parts in members.items():
            with archive.open(name, "w", force_zip64=True) as member:
                member.writelines(parts)
    return content.getvalue()


def with_member(content: bytes, name: str, data: bytes) -> bytes:
    with ZipFile(file := io.BytesIO(content), "a") as archive:
        archive.writestr(name, data)
    return file.getvalue()
