"""How much of the machine a task may use. A pod sees the node's cores and memory, and is killed for using them."""

import math
import os
from contextlib import suppress
from dataclasses import dataclass
from functools import cache
from pathlib import Path

_MIB = 2**20
_NO_LIMIT = 2**60  # cgroup v1 says so with a huge number


@dataclass(frozen=True)
class Capacity:
    """The cores and memory that a task may use. The defaults suit one with no limits, on a shared machine."""

    cores: float = 2
    memory: int = 1024 * _MIB

    @property
    def waiting_threads(self) -> int:
        """How many threads to use for work that mostly waits. Each may hold a file's head or a batch of rows."""
        return self._threads_of(128 * _MIB)

    @property
    def editing_threads(self) -> int:
        """How many threads to use for writes, which hold nothing but an asset."""
        return self._threads_of(64 * _MIB)

    def _threads_of(self, memory: int) -> int:
        return max(2, min(math.ceil(8 * self.cores), self.memory // memory, 16))

    @property
    def scanning_threads(self) -> int:
        """How many threads DuckDB may use. It needs about 150 MB for each."""
        return max(1, min(math.ceil(self.cores), self.memory // (512 * _MIB)))

    @property
    def scanning_memory(self) -> int:
        """The bytes that DuckDB may use. The rest is for Airflow, Arrow's batches and a custom SQL test."""
        return self.memory * 3 // 10

    def __str__(self) -> str:
        return (
            f"threads: {self.waiting_threads} for requests, {self.editing_threads} for tagging, "
            f"{self.scanning_threads} for scans; memory for scans: {self.scanning_memory // _MIB} MiB"
        )


@cache
def capacity(cgroup: Path = Path("/sys/fs/cgroup")) -> Capacity:
    """Read the container's limits from its cgroup, of version 2 or 1."""
    quota = _numbers(cgroup / "cpu.max", cgroup / "cpu/cpu.cfs_quota_us", cgroup / "cpu/cpu.cfs_period_us")
    limit = _numbers(cgroup / "memory.max", cgroup / "memory/memory.limit_in_bytes")
    cores = quota[0] / quota[1] if len(quota) == 2 else Capacity.cores
    return Capacity(min(cores, os.cpu_count() or 1), limit[0] if limit else Capacity.memory)


def _numbers(*files: Path) -> list[int]:
    """Return the numbers in these files, leaving out those that mean "no limit"."""
    words = []
    for file in files:
        with suppress(OSError):
            words += file.read_text().split()
    return [int(word) for word in words if word.isdecimal() and int(word) < _NO_LIMIT]
