"""open-iris 1.11.2 as a matcher for `evaluate` and `sweep`, behind a segmenter that stands in for its own.

$OPEN_IRIS is the folder that it is installed in: see docs/matchers.md. Its quality validators are off, since they are
set for its own camera.

    limbal evaluate DATA --matcher benchmarks/open_iris_adapter.py:BehindLimbal -o DIR
    RITNET=CHECKOUT limbal evaluate DATA --matcher benchmarks/open_iris_adapter.py:BehindRITnet -o DIR
"""

import os
import runpy
import sys
from pathlib import Path

import numpy as np

import limbal

sys.path.insert(0, os.environ["OPEN_IRIS"])  # It needs an older Pydantic than Limbal's command line does.
import iris  # noqa: E402

CLASSES = dict(enumerate(("eyeball", "iris", "pupil", "eyelashes")))


class Segmentation(iris.Algorithm):
    """Takes the place of open-iris's network."""

    segment = None

    def run(self, image):
        classes = self.segment(image.img_data)
        maps = np.stack([classes > 0, classes == 2, classes == 3, np.zeros_like(classes)], -1).astype(np.float32)
        return iris.SegmentationMap(predictions=maps, index2class=CLASSES)


class OpenIris:
    def __init__(self, segment):
        """`segment` gives an image's classes as in OpenEDS. Those have none for lashes."""
        config = iris.IRISPipeline.load_config(None)
        config["pipeline"][0]["algorithm"] = {"class_name": f"{__name__}.Segmentation", "params": {}}
        for node in config["pipeline"]:
            node["callbacks"] = None
        self.pipeline, self.matcher = iris.IRISPipeline(config), iris.HammingDistanceMatcher()
        self.pipeline.nodes["segmentation"].segment = segment

    def template(self, image):
        output = self.pipeline(iris.IRImage(img_data=image, image_id=None, eye_side="left"))
        if output["error"]:
            raise ValueError(output["error"]["message"])
        return output["iris_template"]

    def distance(self, probe, reference):
        return self.matcher.run(probe, reference)


class BehindLimbal(OpenIris):
    """It shares Limbal's boundaries and Limbal's refusals, so only the later stages are compared."""

    def __init__(self):
        super().__init__(lambda image: limbal.segment(image).classes)


class BehindRITnet(OpenIris):
    """For the headset's images."""

    def __init__(self):
        super().__init__(runpy.run_path(str(Path(__file__).with_name("ritnet.py")))["RITnet"]())
