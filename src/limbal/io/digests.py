"""Digests, by which a job that carries on knows its inputs again."""

import hashlib
from pathlib import Path

from limbal.io.files import reading


def short_digest(data: bytes) -> str:
    """Short enough to show among a job's settings."""
    return hashlib.sha256(data).hexdigest()[:12]


def file_digest(path: Path) -> str:
    """The SHA-256 of a file of any size."""
    with reading(path) as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
