"""The user's cache folder. A cache only saves time: without one, everything still works."""

from __future__ import annotations

import hashlib
import os
import shutil
import tempfile
from collections.abc import Callable
from pathlib import Path

import platformdirs


def cache_root() -> Path:
    """`HCL_CACHE_DIR`, or else the platform's usual place."""
    return Path(os.environ.get("HCL_CACHE_DIR") or platformdirs.user_cache_dir("hcl")).absolute()


def digest(*parts: str | bytes) -> str:
    """A key for an entry, from everything that goes into it."""
    total = hashlib.sha256()
    for part in parts:
        data = os.fsencode(part)
        total.update(len(data).to_bytes(8, "little") + data)
    return total.hexdigest()[:32]


def cached_folder(kind: str, key: str, fill: Callable[[Path], None]) -> Path | None:
    """The folder of an entry, which `fill` writes if it is missing; None if it cannot be written.

    An entry appears whole, by a rename, so readers and other writers never see a part of one.
    """
    entry = cache_root() / kind / key
    try:
        if not entry.is_dir():
            entry.parent.mkdir(parents=True, exist_ok=True)
            draft = Path(tempfile.mkdtemp(prefix="draft-", dir=entry.parent))
            try:
                fill(draft)
                draft.rename(entry)
            finally:
                shutil.rmtree(draft, ignore_errors=True)
    except OSError:
        return entry if os.path.isdir(entry) else None  # another writer may have come first
    return entry
