"""Banks of ICA filters: Limbal's, and HDBIF's as MATLAB, TorchScript or text files. No code in them is run."""

import re
import warnings
from io import BytesIO
from pathlib import Path
from zipfile import ZipFile

import numpy as np
import torch
from torch import Tensor

from limbal.errors import FileError
from limbal.io.files import read_file
from limbal.io.pickles import STORAGES, rebuilt_tensor, unpickle
from limbal.io.weights import load_weights

NAME = "ICAtextureFilters"  # of HDBIF's array, whose shape is (size, size, n)
LARGEST_FILTER, MOST_FILTERS = 63, 256
LARGEST_PART = 8 * MOST_FILTERS * LARGEST_FILTER**2  # bytes


def read_filters(path: Path) -> Tensor:
    """Filters (n, size, size). The suffix tells the format."""
    if reader := {".mat": _matlab, ".pt": _torchscript, ".txt": _text}.get(path.suffix.lower()):
        data = read_file(path)
        try:
            filters = torch.from_numpy(np.atleast_3d(reader(data, path.stem)).astype(np.float32)).movedim(2, 0)
        except Exception as error:  # Each parser raises many kinds for a damaged file.
            raise FileError(f"{path}: expected a file that holds HDBIF's {NAME}") from error
    else:
        filters = load_weights(path, "filters")[0].get("filters", torch.zeros(0)).float()
    sides_fit = all(side % 2 and side <= LARGEST_FILTER for side in filters.shape[1:])
    if not (filters.ndim == 3 and 0 < len(filters) <= MOST_FILTERS and sides_fit):
        expected = f"1 to {MOST_FILTERS} filters with odd sides up to {LARGEST_FILTER}"
        raise FileError(f"{path}: expected {expected}, got {tuple(filters.shape)}")
    if not (filters.isfinite().all() and (filters.flatten(1).diff() != 0).any(1).all()):
        raise FileError(f"{path}: a filter is flat, or has values that are not finite")
    return filters


def _matlab(data: bytes, stem: str) -> np.ndarray:
    from scipy.io import loadmat  # slow to import

    return loadmat(BytesIO(data), variable_names=[NAME])[NAME]


def _torchscript(data: bytes, stem: str) -> np.ndarray:
    """`torch.jit.load` would run the archive's code, so only its pickle and one storage are read."""
    with ZipFile(BytesIO(data)) as archive:
        index = next(name for name in archive.namelist() if name.endswith("/data.pkl"))
        contents = unpickle(BytesIO(archive.open(index).read(LARGEST_PART)), 10_000)
        tensor = contents[NAME] if isinstance(contents, dict) else contents
        (_, kind, key, *_), offset, shape, strides = tensor.arguments[:4]
        storage = archive.open(f"{index.removesuffix('.pkl')}/{key}").read(LARGEST_PART)
    return rebuilt_tensor(
        torch.frombuffer(bytearray(storage), dtype=STORAGES[kind.name]), offset, shape, strides
    ).numpy()


def _text(data: bytes, stem: str) -> np.ndarray:
    """A table that MATLAB's `reshape` makes into the bank. A name like `..._17x17_5bit` or its rows give the size."""
    with warnings.catch_warnings(action="error"):
        table = np.loadtxt(data.decode("utf-8-sig").replace(",", " ").splitlines(), ndmin=2)
    size = int(named[1]) if (named := re.search(r"(\d+)x\1", stem)) else len(table)
    return table.reshape(size, size, -1, order="F")
