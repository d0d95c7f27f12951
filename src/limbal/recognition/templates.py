"""Templates: what is kept of an iris in order to recognise it, and the file that holds one."""

import json
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

import numpy as np

from limbal.errors import FileError, LimbalError
from limbal.io.clips import Clip, is_clip
from limbal.io.files import reading, write_file
from limbal.io.images import read_image
from limbal.io.notebook import card
from limbal.io.notes import is_by_product
from limbal.recognition.pictures import features_picture
from limbal.recognition.pipeline import Pipeline

MAGIC = b"Limbal template\n"
VERSION = 2


@dataclass(frozen=True, eq=False)
class Template:
    """Features, and the stages that made them, of which None is unknown. `Recogniser.template` checks all of it."""

    settings: str  # the matcher's
    features: np.ndarray
    segmenter: str | None = None
    unwrapper: str | None = None

    @property
    def pipeline(self) -> Pipeline:
        return Pipeline(self.settings, self.segmenter, self.unwrapper)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Template) and self._value() == other._value()

    def __hash__(self) -> int:
        return hash(self._value())

    def _repr_html_(self) -> str:
        figures = {stage: name or "unknown" for stage, name in self.pipeline._asdict().items()}
        return card(
            "Template", {"Features": features_picture(self.features)}, {**figures, "bytes": self.features.nbytes}
        )

    def _value(self) -> tuple[Pipeline, str, tuple[int, ...], bytes]:
        return self.pipeline, self.features.dtype.str, self.features.shape, self.features.tobytes()

    def save(self, path: str | Path, force: bool = False) -> None:
        """Write a file that only its owner can read."""
        (settings, segmenter, unwrapper), dtype, shape, data = self._value()
        stages = {"settings": settings, "segmenter": segmenter, "unwrapper": unwrapper}
        header = {"version": VERSION, **stages, "dtype": dtype, "shape": shape, "crc32": crc32(data)}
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
            stages = (header["segmenter"], header["unwrapper"]) if header["version"] > 1 else ()
            template = cls(header["settings"], features, *stages)
            if not (header["crc32"] == crc32(data) and template.pipeline.is_intact and np.isfinite(features).all()):
                raise damaged
        except (AttributeError, KeyError, RecursionError, SyntaxError, TypeError, ValueError) as error:
            raise damaged from error
        return template


def shared_pipeline(first: object, second: object) -> Pipeline | None:
    """All that two images or templates record. Templates that differ in a stage are refused."""
    pipelines = [source.pipeline for source in (first, second) if isinstance(source, Template)]
    if not pipelines:
        return None
    if difference := pipelines[-1].difference(pipelines[0]):
        stage, one, other = difference
        raise LimbalError(
            f"a template made with the {stage} {one} cannot be compared with one made with {other}; "
            "pass either's image in its place"
        )
    return pipelines[0].completed_by(pipelines[-1])


def is_template(path: Path) -> bool:
    """Whether a file holds a template. The content decides, not the name."""
    with reading(path) as stream:
        return stream.read(len(MAGIC)) == MAGIC


def read_source(path: str | Path) -> np.ndarray | Clip | Template:
    """Read an image, a clip or a template, whichever the file holds."""
    if is_by_product(Path(path)):
        raise FileError(f"{path}: this is an overlay, a mask or a strip; give the image that it was made from")
    if is_template(Path(path)):
        return Template.load(path)
    return Clip.open(path) if is_clip(Path(path)) else read_image(path)
