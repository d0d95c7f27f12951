"""Finding the images in folders."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from os.path import realpath, relpath
from pathlib import Path

from limbal.errors import FileError, LimbalError
from limbal.io.files import file_errors
from limbal.io.images import FORMATS
from limbal.io.tables import OtherTableError, file_in, read_table

SUFFIXES = {*FORMATS, ".j2c", ".j2k", ".jpf", ".jpx", ".jfif", ".jpe", ".pbm", ".pfm", ".pnm", ".ppm"}
SUFFIXES |= {".avif", ".dib", ".gif", ".pcx", ".tga", ".webp"}
MANIFEST, MANIFEST_COLUMNS = "manifest.csv", ("path", "subject", "eye")

# Hidden files, and the folders where archivers, file servers and disks keep thumbnails and deleted files.
_JUNK = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Replace each folder by the images under it, sorted. Other paths stay as given, to be judged when read.

    A folder that holds a manifest gives the images listed there, and so not the masks beside them.
    """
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
        if listed := _listed(folder):
            yield from listed
            return
        for path in sorted(folder.iterdir()):
            if path.name.startswith(_JUNK):
                continue
            if path.is_dir():
                yield from _walk(path, ancestors | {folder.resolve()})
            elif path.suffix.lower() in SUFFIXES and not _is_endless_link(path):
                yield path


def _is_endless_link(path: Path) -> bool:
    return path.is_symlink() and Path(realpath(path)).is_symlink()


def _listed(folder: Path) -> list[Path]:
    """The images in a folder's manifest, each by a path that starts with the folder's. Another tool's lists none."""
    manifest, paths = folder / MANIFEST, set()
    with suppress(OtherTableError):
        for _, row in read_table(manifest, MANIFEST_COLUMNS) if manifest.is_file() else ():
            if row["path"]:
                paths.add(file_in(manifest, row["path"]))
    return sorted(path if path.is_relative_to(folder) else folder / relpath(path, realpath(folder)) for path in paths)
