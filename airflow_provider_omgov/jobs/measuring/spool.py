"""A file that DuckDB can open by name, and that stays off the disk while it is small: its rows are unmasked."""

import io
import os
import shutil
from pathlib import Path
from typing import Any


class Spool(io.RawIOBase):
    """`path` is where it is now. Only Linux has files in memory; elsewhere it is at `on_disk` from the start."""

    def __init__(self, on_disk: Path, memory: int) -> None:
        self.path = self._on_disk = on_disk
        self._memory = memory
        try:
            self._file = open(os.memfd_create("omgov"), "wb")  # noqa: PTH123, SIM115
            self.path = Path(f"/proc/self/fd/{self._file.fileno()}")
        except (AttributeError, OSError):
            self._file = on_disk.open("wb")

    def writable(self) -> bool:
        return True

    def write(self, data: Any) -> int:
        if self._file.tell() + len(data) > self._memory:
            self.move_to_disk()
        written = self._file.write(data)
        self._file.flush()
        return written

    def move_to_disk(self) -> None:
        if self.path != self._on_disk:
            with self._file:
                self.path = shutil.copyfile(self.path, self._on_disk)
            self._file = self.path.open("ab")

    def close(self) -> None:
        super().close()
        self._file.close()
