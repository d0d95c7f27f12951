"""Where to write one picture for each of many images."""

from collections.abc import Iterable, Sequence
from os.path import commonpath, normpath, realpath
from pathlib import Path

from limbal.errors import FileError
from limbal.io.files import refuse_overwrite
from limbal.io.folders import find_images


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
            images.setdefault(Path(normpath(folders[-1] / image.relative_to(folder))), image)
    root = commonpath([*folders, *(place.parent for place in images)])  # A manifest may lead out of its folder.
    names = [place.relative_to(root) for place in images]
    pictures = [name.with_suffix(".png") for name in names]
    if len(set(pictures)) < len(pictures):
        pictures = [Path(f"{name}.png") for name in names]
    return dict(zip(images.values(), pictures, strict=True))


def inside(folder: Path, name: Path) -> Path:
    """`folder / name`, unless a symbolic link would lead that out of the folder."""
    if not Path(realpath(folder / name)).is_relative_to(realpath(folder)):
        raise FileError(f"{folder / name}: cannot write: it leads out of {folder}")
    return folder / name


def check_outputs(outputs: Iterable[Path], inputs: Iterable[Path], force: bool) -> None:
    """Raise the error that writing any of `outputs` would. Not even `force` lets one replace an input or another."""
    taken, outputs = dict.fromkeys(map(realpath, inputs), "it is one of the inputs"), list(outputs)
    folders = {folder for parent in {output.parent for output in outputs} for folder in (parent, *parent.parents)}
    taken |= dict.fromkeys(map(realpath, folders), "it is the folder of another output")
    for output in outputs:
        if cause := taken.get(realpath(output)):
            raise FileError(f"{output}: cannot write: {cause}; choose another place")
        refuse_overwrite(output, force)
        taken[realpath(output)] = "two outputs have this name"
