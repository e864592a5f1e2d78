"""Writing files into a folder that the user may have changed.

A manifest holds the digest of each file as it was written. A file that differs from its digest,
or that has none, is the user's, and is neither replaced nor removed.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import uuid
from collections.abc import Mapping
from pathlib import Path

from hcl.dialect.errors import APIWarning, TargetError

MANIFEST = ".hcl-project.json"
VERSION = 1

_NAME = re.compile(r"\w[\w.]*(/\w[\w.]*)?", re.ASCII)  # nothing that could leave the folder


def write(folder: Path, files: Mapping[str, str]) -> list[str]:
    """Bring `folder` up to date, and give the names of the files in which the user's text stays.

    Where such a file would have changed, the new text goes beside it, with a warning. A file that
    is right already is not touched, so reports and `make` stay up to date.
    """
    try:
        folder.mkdir(parents=True, exist_ok=True)
        return _update(folder, {name: text.encode() for name, text in files.items()})
    except (OSError, ValueError) as error:
        raise TargetError(
            f"cannot write the project in {folder}: {getattr(error, 'strerror', None) or error}",
            hint="give `project=` a folder that you can write to",
        ) from None


def was_written(folder: Path, name: str, text: str) -> bool:
    """Whether `text` is what the latest `write` had for the file `name`."""
    return _read_manifest(folder).get(name) == _digest(text.encode())


def _update(folder: Path, files: Mapping[str, bytes]) -> list[str]:
    earlier = _read_manifest(folder)
    digests: dict[str, str] = {}
    kept, passed_over = [], {}

    def is_users(name: str, wanted: bytes | None = None) -> bool:
        found = _digest_at(folder / name)
        return found not in (None, earlier.get(name), None if wanted is None else _digest(wanted))

    for name, content in files.items():
        place, digests[name] = name, _digest(content)
        if is_users(name, content):
            kept.append(name)
            if digests[name] == earlier.get(name) and f"{name}.new" not in earlier:
                continue
            while is_users(place, content):
                place += ".new"
            passed_over[name], digests[place] = place, digests[name]
        _replace(folder / place, content)
    for name in earlier.keys() - digests.keys():
        if not is_users(name):
            (folder / name).unlink(missing_ok=True)
    manifest = {"version": VERSION, "files": digests}
    _replace(folder / MANIFEST, json.dumps(manifest, indent=2, sort_keys=True).encode() + b"\n")
    for name, place in passed_over.items():
        APIWarning(
            f"{folder / name} has your changes, so it stays, and the new text is in `{place}`",
            hint="merge the two, or delete yours and build again",
        ).warn()
    return kept


def _read_manifest(folder: Path) -> dict[str, str]:
    """A manifest that is missing or damaged lists nothing, which makes every file the user's."""
    try:
        manifest = json.loads((folder / MANIFEST).read_bytes())
        version, files = manifest["version"], manifest.get("files")
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return {}
    if version != VERSION:
        raise TargetError(
            f"the project in {folder} is in format {version!r}, and hcl writes format {VERSION}",
            hint="use the release of hcl that wrote it, or another folder",
        )
    listed = files.items() if isinstance(files, dict) else ()
    return {name: digest for name, digest in listed if _NAME.fullmatch(name)}


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


def _digest_at(path: Path) -> str | None:
    if path.is_file() and not path.is_symlink():
        return _digest(path.read_bytes())
    return "not a plain file" if os.path.lexists(path) else None


def _replace(path: Path, content: bytes) -> None:
    """An interrupted write leaves the old file whole."""
    if _digest_at(path) == _digest(content):
        return
    path.parent.mkdir(exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_bytes(content)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
