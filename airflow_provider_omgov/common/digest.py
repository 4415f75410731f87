"""Fingerprints for stored state."""

import hashlib
import json

_encode = json.JSONEncoder(sort_keys=True).encode


def digest(*parts: object, length: int = 12) -> str:
    """A short, stable fingerprint of JSON values. Stored state holds these, so the recipe must never change."""
    return hashlib.sha256(_encode(parts).encode()).hexdigest()[:length]
