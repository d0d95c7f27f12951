"""Finding the images in folders."""

from collections.abc import Iterable, Iterator
from pathlib import Path

from limbal.errors import FileError, LimbalError
from limbal.io.files import file_errors
from limbal.io.images import FORMATS

SUFFIXES = {*FORMATS, ".j2k", ".jpf", ".jpx", ".jfif", ".pnm", ".ppm", ".gif", ".webp", ".avif", ".tga", ".pcx"}

# Hidden files, and the folders where archivers and file servers keep thumbnails and deleted files.
_JUNK = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN")


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Replace each folder by the images under it, sorted. Other paths stay as given, to be judged when read."""
    found = []
    for path in paths:
        with file_errors(path, "read"):
            images = list(_walk(path, frozenset())) if path.is_dir() else [path]
        if not images:
            raise FileError(f"{path}: no images in this folder or below it")
        found += images
    if not found:
        raise LimbalError("no images were given")
    return found


def _walk(folder: Path, ancestors: frozenset[Path]) -> Iterator[Path]:
    if folder.resolve() in ancestors:  # A symbolic link that loops.
        return
    with file_errors(folder, "read"):
        for path in sorted(folder.iterdir()):
            if path.name.startswith(_JUNK):
                continue
            if path.is_dir():
                yield from _walk(path, ancestors | {folder.resolve()})
            elif path.suffix.lower() in SUFFIXES:
                yield path
