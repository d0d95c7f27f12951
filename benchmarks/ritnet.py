"""A segmenter of the headset's images. $RITNET is a checkout of github.com/AayushKrChaudhary/RITnet, which is run."""

import os
import runpy
from pathlib import Path

import cv2
import numpy as np
import torch


class RITnet:
    def __init__(self):
        checkout = Path(os.environ["RITNET"])
        self.network = runpy.run_path(str(checkout / "densenet.py"))["DenseNet2D"]().eval()
        self.network.load_state_dict(torch.load(checkout / "best_model.pkl", "cpu", weights_only=True))

    @torch.no_grad()
    def __call__(self, image):
        """The four classes, after the gamma and the equalisation that it was trained with."""
        equalised = cv2.createCLAHE(1.5, (8, 8)).apply((255 * (image / 255) ** 0.8).astype(np.uint8))
        return self.network(torch.from_numpy(equalised)[None, None] / 127.5 - 1)[0].argmax(0).numpy()
