"""Digests that are the same in every process, for caches, splits and seeds."""

import hashlib
import json


def digest(*parts: object) -> str:
    return hashlib.sha256(json.dumps(parts, sort_keys=True).encode()).hexdigest()[:32]


def derive_seed(*parts: object) -> int:
    """A seed that depends on `parts` alone, and fits any library's 31 bits."""
    return int(digest(*parts), 16) % 2**31
