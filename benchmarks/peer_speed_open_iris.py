"""The half of peer_speed.py that runs in open-iris's environment. It reads images and maps, and prints JSON."""

import json
import sys

import cv2
import iris
import numpy as np
from iris.nodes.segmentation.multilabel_segmentation_interface import MultilabelSemanticSegmentationInterface
from stopwatch import best_of

PAIRS = 100


class GivenMap(iris.Algorithm):
    """Stands in for the network."""

    current = None

    def run(self, image):
        return GivenMap.current


def main(path, runs):
    cv2.setNumThreads(1)
    config = iris.IRISPipeline.load_config(None)
    config["pipeline"][0]["algorithm"] = {"class_name": "__main__.GivenMap", "params": {}}
    for node in config["pipeline"]:
        node["callbacks"] = None  # These are its quality gates, which are set for its own camera.
    pipeline, inputs = iris.IRISPipeline(config), np.load(path)
    templates, seconds = [], []
    for pixels, classes in zip(inputs["images"], inputs["maps"], strict=True):
        names = MultilabelSemanticSegmentationInterface.CLASSES_MAPPING
        GivenMap.current = iris.SegmentationMap(predictions=classes.astype(np.float32), index2class=names)
        image = iris.IRImage(img_data=pixels, image_id=None, eye_side="left")
        output = pipeline(image)
        if output["error"]:
            print(f"open-iris: {output['error']['message']}", file=sys.stderr)
            seconds.append(None)
        else:
            templates.append(output["iris_template"])
            seconds.append(best_of(runs, pipeline, image))
    if not templates:
        sys.exit("open-iris made no template")
    gallery = (templates * PAIRS)[:PAIRS]
    matchers = iris.HammingDistanceMatcher(), iris.SimpleHammingDistanceMatcher()
    rates = {type(each).__name__: PAIRS / best_of(runs, search, each, templates[0], gallery) for each in matchers}
    shifts, codes = matchers[0].params.rotation_shift, templates[0].iris_codes
    return {
        "version": iris.__version__,
        "seconds": seconds,
        "rates": rates,
        "rate": rates["HammingDistanceMatcher"],
        "degrees": shifts * 360 / codes[0].shape[1],
        "rotations": 2 * shifts + 1,
        "bits": sum(code.size for code in codes),
    }


def search(matcher, probe, gallery):
    return [matcher.run(probe, reference) for reference in gallery]


if __name__ == "__main__":
    print(json.dumps(main(sys.argv[1], int(sys.argv[2]))))
