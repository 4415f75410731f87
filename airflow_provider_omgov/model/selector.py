from dataclasses import dataclass


@dataclass(frozen=True, kw_only=True)
class Selector:
    service: str
