"""Sheets of 24 edits of each kind, six from each real set, to be looked at for artefacts. They show real eyes.

python benchmarks/sheets.py DIR [--seed 0]
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
from common import ALL_SETS, entries

import limbal

KINDS = {  # from the starting measurement, a side of ±1 and a share from 0 to 1
    "pupil": lambda at, side, share: {"pupil_ratio": 22 + 46 * share},
    "size": lambda at, side, share: {"iris_radius": at.iris_radius * (1 + side * (0.1 + 0.15 * share))},
    "lids": lambda at, side, share: {"eyelid_opening": at.eyelid_opening * (0.6 + 0.25 * share)},
    "roll": lambda at, side, share: {"roll": side * (5 + 25 * share)},
    "camera": lambda at, side, share: {"gaze": np.clip(at.gaze + side * (15 + 30 * share), -60, 60)},
    "eye": lambda at, side, share: {"gaze": np.clip(at.gaze + side * (10 + 25 * share), -55, 55), "turn": "eye"},
}


def edits(rng, name, targets):
    """Six results, each cut to at most 400×300 about its iris."""
    listed, tiles = entries(name), []
    while len(tiles) < 6:
        path = listed[rng.integers(len(listed))].path
        try:
            result = limbal.edit(
                path, **targets(limbal.measure(path), rng.choice([-1, 1]), rng.random()), explain=False
            )
        except limbal.LimbalError as error:
            print(f"left out: {error}")
            continue
        room = np.maximum(np.subtract(result.image.shape, (300, 400)), 0)
        top, left = (result.segments.iris.centre[::-1] - (150, 200)).clip(0, room).astype(int)
        tile = result.image[top : top + 300, left : left + 400]
        tiles.append(cv2.copyMakeBorder(tile, 0, 300 - tile.shape[0], 0, 400 - tile.shape[1], cv2.BORDER_CONSTANT))
    return tiles


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    rng = np.random.default_rng(options.seed)
    for kind, targets in KINDS.items():
        tiles = [tile for name in ALL_SETS for tile in edits(rng, name, targets)]
        for half, rows in enumerate(np.reshape(tiles, (2, 4, 3, 300, 400))):
            sheet = np.vstack([np.hstack(row) for row in rows])
            limbal.write_image(options.folder / f"{kind}-{half}.png", sheet, note="Edited by Limbal", force=True)


if __name__ == "__main__":
    main()
