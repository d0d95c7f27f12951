"""Make, edit and recognise near-infrared iris images."""

from importlib import import_module
from typing import TYPE_CHECKING

from limbal.errors import FileError, LimbalError, NoIrisError, UnreachableError

if TYPE_CHECKING:
    from limbal.analysis.measurement import Assessment, Measurement, measure
    from limbal.analysis.quality import Quality
    from limbal.analysis.segmenter import Segmenter
    from limbal.analysis.segments import Boundary, Segments, segment, segment_eyes
    from limbal.datasets import AugmentedDataset, RandomEdit, augment, generate
    from limbal.editing.decoders import Decoder
    from limbal.editing.editor import Edit, Editor, edit
    from limbal.editing.identity import FilterBank
    from limbal.editing.inversion.inverter import Inversion, invert
    from limbal.editing.inversion.latent import Latent
    from limbal.editing.problem import LossWeights
    from limbal.editing.stylegan.decoder import StyleGANDecoder
    from limbal.evaluation.protocol import Evaluation, evaluate
    from limbal.io.images import read_image, write_image
    from limbal.jobs.parallel import Runner
    from limbal.recognition.frontal import Frontal, frontalize
    from limbal.recognition.gallery import Candidate, Gallery, Identification
    from limbal.recognition.recogniser import Comparison, Recogniser, compare, template
    from limbal.recognition.templates import Template

# Each name is imported when it is first used, so that `limbal --help` does not wait for PyTorch.
_MODULES = {
    "analysis.measurement": ("Assessment", "Measurement", "measure"),
    "analysis.quality": ("Quality",),
    "analysis.segmenter": ("Segmenter",),
    "analysis.segments": ("Boundary", "Segments", "segment", "segment_eyes"),
    "datasets": ("AugmentedDataset", "RandomEdit", "augment", "generate"),
    "editing.decoders": ("Decoder",),
    "editing.editor": ("Edit", "Editor", "edit"),
    "editing.identity": ("FilterBank",),
    "editing.inversion.inverter": ("Inversion", "invert"),
    "editing.inversion.latent": ("Latent",),
    "editing.problem": ("LossWeights",),
    "editing.stylegan.decoder": ("StyleGANDecoder",),
    "evaluation.protocol": ("Evaluation", "evaluate"),
    "io.images": ("read_image", "write_image"),
    "jobs.parallel": ("Runner",),
    "recognition.frontal": ("Frontal", "frontalize"),
    "recognition.gallery": ("Candidate", "Gallery", "Identification"),
    "recognition.recogniser": ("Comparison", "Recogniser", "compare", "template"),
    "recognition.templates": ("Template",),
}
__all__ = ["FileError", "LimbalError", "NoIrisError", "UnreachableError"]
__all__ += [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"limbal.{module}"), name)
    raise AttributeError(f"module 'limbal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
