"""The images that a generator learns from, held in memory at its size so that a batch costs one look-up."""

import hashlib
from dataclasses import dataclass
from functools import partial
from itertools import chain, islice
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from limbal.analysis.resampling import to_array
from limbal.errors import FileError, LimbalError
from limbal.eye.render import render
from limbal.eye.sampling import sample
from limbal.io.folders import find_images
from limbal.io.images import read_image
from limbal.io.weights import load_weights, save_weights
from limbal.jobs.parallel import run_each
from limbal.jobs.progress import tracked

KIND = "pool"
SHARD = 250  # eyes in each file of the cache

Size = tuple[int, int]  # height and width


@dataclass(frozen=True)
class Pool:
    images: Tensor  # uint8 (N, H, W)
    labels: Tensor  # each image's place in `classes`, or 0 if there are none
    name: str  # the same for the same images
    classes: tuple[str, ...] = ()


def read_pool(
    folder: Path, size: Size, *, conditional: bool = False, workers: int | None = None
) -> tuple[Pool, list[LimbalError]]:
    """The images under a folder, stretched to `size`, and the errors of the rest. Classes are its subfolders."""
    if not folder.is_dir():
        raise FileError(f"{folder}: expected a folder of images")
    paths = find_images([folder])
    if conditional and (loose := [path for path in paths if path.parent == folder]):
        raise FileError(f"{loose[0]}: with --conditional, every image must be in the subfolder of its class")
    images, groups = torch.empty(len(paths), *size, dtype=torch.uint8), list[str]()
    failures = []
    results = tracked(run_each(partial(_read, size), paths, workers), "Reading", len(paths))
    for path, result in zip(paths, results, strict=True):
        if isinstance(result, LimbalError):
            failures.append(result)
        else:
            images[len(groups)] = torch.from_numpy(result)
            groups.append(path.relative_to(folder).parts[0] if conditional else "")
    if not groups:
        raise FileError(f"{folder}: none of its images can be read; {failures[0]}")
    images, (classes, labels) = images[: len(groups)], np.unique(groups, return_inverse=True)
    digest = hashlib.sha256(images.numpy().data)
    digest.update(labels.tobytes())
    name = f"{len(images)} images, {digest.hexdigest()[:16]}"
    return Pool(images, torch.from_numpy(labels), name, tuple(classes.tolist()) if conditional else ()), failures


def simulated_pool(count: int, size: Size, cache: Path, workers: int | None = None) -> Pool:
    """The eye model's first `count` seeds. Those that `cache` lacks are rendered on every core, and added to it."""
    shards = {
        cache / f"eyes-{size[1]}x{size[0]}-{seeds[0]}-{seeds[-1]}.safetensors": seeds
        for seeds in (range(first, min(first + SHARD, count)) for first in range(0, count, SHARD))
    }
    missing = {path: seeds for path, seeds in shards.items() if not path.exists()}
    wanted = list(chain(*missing.values()))
    rendered = tracked(run_each(partial(_render, size), wanted, workers), "Rendering", len(wanted))
    for path, seeds in missing.items():
        shard = np.array(list(islice(rendered, len(seeds))))
        save_weights(path, {"images": torch.from_numpy(shard)}, KIND, force=True)
    next(rendered, None)  # ends the progress bar and the workers' job
    images = torch.empty(count, *size, dtype=torch.uint8)
    for path, seeds in shards.items():
        images[seeds.start : seeds.stop] = load_weights(path, KIND)[0]["images"]
    return Pool(images, torch.zeros(count, dtype=torch.long), f"{count} simulated eyes")


def _read(size: Size, path: Path) -> np.ndarray:
    return _resized(read_image(path), size)


def _render(size: Size, seed: int) -> np.ndarray:
    return _resized(to_array(render(sample(seed))), size)


def _resized(image: np.ndarray, size: Size) -> np.ndarray:
    return np.array(Image.fromarray(image).resize(size[::-1], Image.Resampling.LANCZOS))
