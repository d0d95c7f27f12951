"""Where to write one picture for each of many images, and where nothing may be written."""

from collections.abc import Iterable, Sequence
from os.path import commonprefix, normpath, realpath
from pathlib import Path, PurePath

from limbal.errors import FileError
from limbal.io.files import refuse_overwrite
from limbal.io.folders import find_images, key_in


def picture_names(paths: Sequence[Path]) -> dict[Path, Path]:
    """Map each image among files and folders, once, to a relative PNG name of its own.

    Names start at the deepest folder that holds all of `paths`. If two differ only in suffix, all keep theirs.
    """
    images: dict[Path, Path] = {}
    folders = []
    for path in paths:
        found = find_images([path])
        folder = path.parent if found == [path] else path
        folders.append(Path(realpath(folder)))
        for image in found:
            images.setdefault(Path(normpath(folders[-1] / key_in(folder, image))), image)
    names = relative_names([*images], folders)
    pictures = [name.with_suffix(".png") for name in names]
    if len(set(pictures)) < len(pictures):
        pictures = [Path(f"{name}.png") for name in names]
    return dict(zip(images.values(), pictures, strict=True))


def relative_names(files: Sequence[PurePath], folders: Sequence[PurePath]) -> list[Path]:
    """Absolute paths, from the deepest folder that holds them all and `folders`, or else from their drives.

    >>> from pathlib import PureWindowsPath
    >>> files = [PureWindowsPath("C:/eyes/1.png"), PureWindowsPath("//server/share/1.png")]
    >>> [name.as_posix() for name in relative_names(files, [])]
    ['C/eyes/1.png', 'server/share/1.png']
    """
    if depth := len(commonprefix([folder.parts for folder in (*folders, *(file.parent for file in files))])):
        return [Path(*file.parts[depth:]) for file in files]
    return [Path(*(name.strip(":?.") for name in file.drive.split("\\")), *file.parts[1:]) for file in files]


def inside(folder: Path, name: Path) -> Path:
    """`folder / name`, unless a symbolic link would lead that out of the folder."""
    if not Path(realpath(folder / name)).is_relative_to(realpath(folder)):
        raise FileError(f"{folder / name}: cannot write: it leads out of {folder}")
    return folder / name


def check_outputs(outputs: Iterable[Path | None], inputs: Iterable[Path | None], force: bool) -> None:
    """Raise the error that writing any of `outputs` would. Not even `force` lets one replace an input or another.

    None stands for an option that was not given.
    """
    paths = list(filter(None, outputs))
    folders = {folder for parent in {path.parent for path in paths} for folder in (parent, *parent.parents)}
    taken = dict.fromkeys(map(_identity, filter(None, inputs)), "it is one of the inputs")
    taken |= dict.fromkeys(map(_identity, folders), "it is the folder of another output")
    for path in paths:
        if cause := taken.get(_identity(path)):
            raise FileError(f"{path}: cannot write: {cause}; choose another place")
        refuse_overwrite(path, force)
        taken[_identity(path)] = "two outputs have this name"


def _identity(path: Path) -> object:
    """The same for every name of a file: through links, second mounts, or another case where that is ignored."""
    real = Path(realpath(path))
    try:
        status = real.stat()
    except OSError:
        return real
    return (status.st_dev, status.st_ino) if status.st_ino else real  # Some shares number no files.
