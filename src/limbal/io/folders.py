"""Finding the images in folders."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from os.path import realpath, relpath
from pathlib import Path, PurePath

from limbal.errors import FileError, LimbalError
from limbal.io.files import file_errors
from limbal.io.images import FORMATS
from limbal.io.notes import is_by_product
from limbal.io.tables import OtherTableError, file_in, read_table

SUFFIXES = {*FORMATS, ".j2c", ".j2k", ".jpf", ".jpx", ".jfif", ".jpe", ".pbm", ".pfm", ".pnm", ".ppm"}
SUFFIXES |= {".avif", ".dib", ".gif", ".pcx", ".tga", ".webp"}
MANIFEST, MANIFEST_COLUMNS = "manifest.csv", ("path", "subject", "eye")

# Hidden files, and the folders where archivers, file servers and disks keep thumbnails and deleted files.
_JUNK = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")


def find_images(paths: Iterable[Path]) -> list[Path]:
    """Replace each folder by the images under it, sorted. Other paths stay as given, to be judged when read.

    A folder that holds a manifest gives the images listed there, and so not the masks beside them. Elsewhere, the
    overlays, masks and strips that Limbal wrote are left out.
    """
    found = []
    for path in paths:
        with file_errors(path, "read"):
            images = [file for file in _walk(path) if file.name != MANIFEST] if path.is_dir() else [path]
        if not images:
            raise FileError(f"{path}: no images in this folder or below it, other than any overlays and masks")
        found += images
    if not found:
        raise LimbalError("no images were given")
    return found


def manifests_in(paths: Iterable[Path]) -> list[Path]:
    """The manifests that say which images these folders hold. They are a command's inputs as much as the images."""
    return [file for folder in filter(Path.is_dir, paths) for file in _walk(folder) if file.name == MANIFEST]


def key_in(folder: PurePath, path: PurePath) -> str:
    """The POSIX path of a file from a folder, or its whole path if that does not start with the folder's."""
    return (path.relative_to(folder) if path.is_relative_to(folder) else path).as_posix()


def _walk(folder: Path, ancestors: frozenset[Path] = frozenset()) -> Iterator[Path]:
    """The images under a folder, and each manifest that lists some of them."""
    if folder.resolve() in ancestors:  # A symbolic link that loops.
        return
    with file_errors(folder, "read"):
        if listed := _listed(folder):
            yield from (folder / MANIFEST, *listed)
            return
        for path in sorted(folder.iterdir()):
            if path.name.startswith(_JUNK):
                continue
            if path.is_dir():
                yield from _walk(path, ancestors | {folder.resolve()})
            elif path.suffix.lower() in SUFFIXES and not (_is_endless_link(path) or is_by_product(path)):
                yield path


def _is_endless_link(path: Path) -> bool:
    return path.is_symlink() and Path(realpath(path)).is_symlink()


def _listed(folder: Path) -> list[Path]:
    """The images in a folder's manifest. Another tool's lists none."""
    manifest, paths = folder / MANIFEST, set()
    with suppress(OtherTableError):
        for _, row in read_table(manifest, MANIFEST_COLUMNS) if manifest.is_file() else ():
            if row["path"]:
                paths.add(file_in(manifest, row["path"]))
    return sorted(_by_way_of(folder, path) for path in paths)


def _by_way_of(folder: Path, path: Path) -> Path:
    """A path that starts with the folder's, unless it is on another drive."""
    real = Path(realpath(folder))
    return path if path.is_relative_to(folder) or path.drive != real.drive else folder / relpath(path, real)
