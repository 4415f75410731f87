"""Fingerprints for stored state."""

import hashlib
import json


def digest(*parts: object, length: int = 12) -> str:
    """A short, stable fingerprint of JSON values. Stored state holds these, so the recipe must never change."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:length]
