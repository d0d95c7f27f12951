"""A job carries on with the stages that it began with, though the defaults may have changed since."""

from collections.abc import Mapping
from typing import Any

from limbal.analysis.segmenter import Segmenter
from limbal.io.weights import shipped
from limbal.jobs.journal import described
from limbal.recognition.pipeline import Pipeline
from limbal.recognition.recogniser import Recogniser

FIRST_UNWRAPPER = "ray-traced"  # of release 0.1, whose jobs do not record it


def as_begun(recogniser: Recogniser, settings: Mapping[str, Any]) -> Recogniser:
    """With the stages in an earlier job's `settings`, in place of those that were not given."""
    if not settings:
        return recogniser
    segmenters = map(Segmenter, sorted(shipped("segmenter").parent.glob("segmenter*.safetensors")))
    digest = next((each.digest for each in segmenters if described(each) == settings.get("segmenter")), None)
    matcher = settings.get("matcher", recogniser.matcher.settings)
    return recogniser.following(Pipeline(str(matcher), digest, str(settings.get("unwrapper", FIRST_UNWRAPPER))))
