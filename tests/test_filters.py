"""The identity term's filters, and HDBIF's files of them."""

import pickle
import warnings
from zipfile import ZipFile

import numpy as np
import pytest
import torch
from scipy.io import savemat

import limbal
from limbal.editing.identity import osiris_filters
from limbal.io.filters import read_filters

BANK = np.random.default_rng(0).normal(size=(15, 15, 7))


class Container(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.ICAtextureFilters = torch.from_numpy(BANK)


def scripted(path):
    with warnings.catch_warnings(action="ignore"):
        torch.jit.script(Container()).save(str(path))


WRITERS = {
    "f.mat": lambda path: savemat(path, {"ICAtextureFilters": BANK}),
    "f.pt": scripted,
    "tensor.pt": lambda path: torch.save(torch.from_numpy(BANK), path),
    "f.txt": lambda path: np.savetxt(path, BANK.reshape(15, -1, order="F"), delimiter=","),
    "ICAtextureFilters_15x15_7bit.txt": lambda path: np.savetxt(path, BANK.ravel("F"), newline="\r\n"),
}


@pytest.mark.parametrize("name", WRITERS)
def test_each_of_hdbifs_formats_gives_the_same_filters_and_a_cut_file_is_refused(tmp_path, name):
    WRITERS[name](path := tmp_path / name)
    assert np.allclose(read_filters(path), np.moveaxis(BANK, 2, 0), atol=1e-6)
    path.write_bytes(path.read_bytes()[:3000])
    with pytest.raises(limbal.FileError, match=name):
        read_filters(path)


def test_several_banks_are_used_together(tmp_path):
    WRITERS["f.mat"](tmp_path / "f.mat")
    savemat(tmp_path / "g.mat", {"ICAtextureFilters": np.random.default_rng(1).normal(size=(17, 17, 5))})
    bank = limbal.FilterBank(tmp_path / "g.mat", tmp_path / "f.mat")
    assert len(bank.filters) == 6 + 5 + 7
    assert np.corrcoef(bank.filters[-1, 1:-1, 18:33].ravel(), BANK[..., -1].ravel())[0, 1] > 0.999


def test_no_code_in_a_pt_file_is_run(tmp_path):
    class Payload:
        def __reduce__(self):
            return open, (str(tmp_path / "ran"), "w")

    with ZipFile(tmp_path / "f.pt", "w") as archive:
        archive.writestr("f/data.pkl", pickle.dumps({"ICAtextureFilters": Payload()}, 2))
    with pytest.raises(limbal.FileError):
        read_filters(tmp_path / "f.pt")
    assert not (tmp_path / "ran").exists()


def test_the_odd_osiris_filters_have_four_bands_round_a_zero_column():
    assert osiris_filters()[1][4].tolist() == [0.5] * 5 + [-1, -1, 0, 1, 1] + [-0.5] * 5
    assert [tuple(each.shape) for each in osiris_filters()[1::2]] == [(9, 15), (9, 27), (9, 51)]
