"""Make, edit and recognise near-infrared iris images."""

from importlib import import_module
from typing import TYPE_CHECKING

from limbal.errors import FileError, LimbalError, NoIrisError, QualityError, UnreachableError

if TYPE_CHECKING:
    from limbal.analysis.examination import Examination, examine
    from limbal.analysis.lifting import lift
    from limbal.analysis.marks import segmentation_from_circles, segmentation_from_classes, segmentation_from_mask
    from limbal.analysis.measurement import Assessment, Measurement, measure
    from limbal.analysis.quality import Quality
    from limbal.analysis.segmentation import Segmentation
    from limbal.analysis.segmenter import Segmenter, SegmenterLike
    from limbal.analysis.segments import Boundary, Segments, segment, segment_eyes
    from limbal.analysis.strips import Strip, unwrap
    from limbal.analysis.tracking import Frame, TrackedEye, track
    from limbal.datasets import AugmentedDataset, Export, RandomEdit, augment, export_coco, export_strips, generate
    from limbal.editing.attributes import ATTRIBUTES, Attribute
    from limbal.editing.decoders import Decoder
    from limbal.editing.editor import Editor, edit
    from limbal.editing.identity import FilterBank
    from limbal.editing.inversion.inverter import Inversion, invert
    from limbal.editing.inversion.latent import Latent
    from limbal.editing.problem import LossWeights, Problem, Trial
    from limbal.editing.result import Edit
    from limbal.editing.scene_decoder import SceneDecoder
    from limbal.editing.stylegan.decoder import StyleGANDecoder
    from limbal.evaluation.data import PairList
    from limbal.evaluation.external.command import Command
    from limbal.evaluation.external.matcher import ImageMatcher
    from limbal.evaluation.protocol import Evaluation, evaluate
    from limbal.evaluation.score_files import ScoreFile
    from limbal.evaluation.sweep.job import sweep
    from limbal.evaluation.sweep.rates import Sweep
    from limbal.eye.render import render
    from limbal.eye.sampling import sample
    from limbal.eye.scene import Anatomy, Camera, Scene, State, Textures
    from limbal.io.images import read_image, write_image
    from limbal.jobs.devices import on_device
    from limbal.jobs.parallel import Runner
    from limbal.recognition.frontal import Frontal, frontalize
    from limbal.recognition.gallery import Candidate, Gallery, Identification
    from limbal.recognition.matchers import Matcher, matcher_named
    from limbal.recognition.pipeline import Pipeline
    from limbal.recognition.recogniser import Comparison, Recogniser, compare, template
    from limbal.recognition.templates import Template
    from limbal.recognition.unwrapping import Unwrapper, unwrapper_named

# Each name is imported when it is first used, so that `limbal --help` does not wait for PyTorch.
_MODULES = {
    "analysis.examination": ("Examination", "examine"),
    "analysis.lifting": ("lift",),
    "analysis.marks": ("segmentation_from_circles", "segmentation_from_classes", "segmentation_from_mask"),
    "analysis.measurement": ("Assessment", "Measurement", "measure"),
    "analysis.quality": ("Quality",),
    "analysis.segmentation": ("Segmentation",),
    "analysis.segmenter": ("Segmenter", "SegmenterLike"),
    "analysis.segments": ("Boundary", "Segments", "segment", "segment_eyes"),
    "analysis.strips": ("Strip", "unwrap"),
    "analysis.tracking": ("Frame", "TrackedEye", "track"),
    "datasets": ("AugmentedDataset", "Export", "RandomEdit", "augment", "export_coco", "export_strips", "generate"),
    "editing.attributes": ("ATTRIBUTES", "Attribute"),
    "editing.decoders": ("Decoder",),
    "editing.editor": ("Editor", "edit"),
    "editing.identity": ("FilterBank",),
    "editing.inversion.inverter": ("Inversion", "invert"),
    "editing.inversion.latent": ("Latent",),
    "editing.problem": ("LossWeights", "Problem", "Trial"),
    "editing.result": ("Edit",),
    "editing.scene_decoder": ("SceneDecoder",),
    "editing.stylegan.decoder": ("StyleGANDecoder",),
    "evaluation.protocol": ("Evaluation", "evaluate"),
    "evaluation.data": ("PairList",),
    "evaluation.external.command": ("Command",),
    "evaluation.external.matcher": ("ImageMatcher",),
    "evaluation.score_files": ("ScoreFile",),
    "evaluation.sweep.job": ("sweep",),
    "evaluation.sweep.rates": ("Sweep",),
    "eye.render": ("render",),
    "eye.sampling": ("sample",),
    "eye.scene": ("Anatomy", "Camera", "Scene", "State", "Textures"),
    "io.images": ("read_image", "write_image"),
    "jobs.devices": ("on_device",),
    "jobs.parallel": ("Runner",),
    "recognition.frontal": ("Frontal", "frontalize"),
    "recognition.gallery": ("Candidate", "Gallery", "Identification"),
    "recognition.matchers": ("Matcher", "matcher_named"),
    "recognition.pipeline": ("Pipeline",),
    "recognition.recogniser": ("Comparison", "Recogniser", "compare", "template"),
    "recognition.templates": ("Template",),
    "recognition.unwrapping": ("Unwrapper", "unwrapper_named"),
}
__all__ = ["FileError", "LimbalError", "NoIrisError", "QualityError", "UnreachableError"]
__all__ += [name for names in _MODULES.values() for name in names]


def __getattr__(name: str) -> object:
    for module, names in _MODULES.items():
        if name in names:
            return getattr(import_module(f"limbal.{module}"), name)
    raise AttributeError(f"module 'limbal' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
