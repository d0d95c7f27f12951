"""Templates: what is kept of an iris in order to recognise it, and the file that holds one."""

import json
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np

from limbal.errors import FileError
from limbal.io.files import reading, write_file
from limbal.io.images import read_image
from limbal.io.notebook import card
from limbal.recognition.pictures import features_picture

MAGIC = b"Limbal template\n"
VERSION = 1


@dataclass(frozen=True, eq=False)
class Template:
    """Features, and the settings of the matcher that made them. `Recogniser.template` checks both before any use."""

    settings: str
    features: np.ndarray

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and self._value() == other._value()

    def __hash__(self) -> int:
        return hash(self._value())

    def _repr_html_(self) -> str:
        figures = {"settings": self.settings, "bytes": self.features.nbytes}
        return card("Template", {"Features": features_picture(self.features)}, figures)

    def _value(self) -> tuple[str, str, tuple[int, ...], bytes]:
        return self.settings, self.features.dtype.str, self.features.shape, self.features.tobytes()

    def save(self, path: str | Path, force: bool = False) -> None:
        """Write a file that only its owner can read."""
        settings, dtype, shape, data = self._value()
        header = {"version": VERSION, "settings": settings, "dtype": dtype, "shape": shape, "crc32": crc32(data)}
        write_file(Path(path), MAGIC + json.dumps(header).encode() + b"\n" + data, force=force, private=True)

    @classmethod
    def load(cls, path: str | Path) -> "Template":
        """Read a file that `save` wrote."""
        with reading(Path(path)) as stream:
            if stream.read(len(MAGIC)) != MAGIC:
                raise FileError(f"{path}: not a Limbal template")
            line, data = stream.readline(), stream.read()
        damaged = FileError(f"{path}: the template is damaged or cut off")
        try:
            header = json.loads(line)
            if header["version"] > VERSION:
                raise FileError(f"{path}: template format {header['version']} is newer than {VERSION}; upgrade Limbal")
            features = np.frombuffer(data, header["dtype"]).reshape(header["shape"]).copy()
            intact = header["crc32"] == crc32(data)
            if not (intact and header["settings"].isprintable() and np.isfinite(features).all()):
                raise damaged
        except (AttributeError, KeyError, RecursionError, SyntaxError, TypeError, ValueError) as error:
            raise damaged from error
        return cls(header["settings"], features)


def is_template(path: Path) -> bool:
    """Whether a file holds a template. The content decides, not the name."""
    with reading(path) as stream:
        return stream.read(len(MAGIC)) == MAGIC


def read_source(path: str | Path) -> np.ndarray | Template:
    """Read an image or a template, whichever the file holds."""
    return Template.load(path) if is_template(Path(path)) else read_image(path)
