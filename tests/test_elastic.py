import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from limbal.recognition import elastic, hamming
from limbal.recognition.matchers import default_matcher

quick = settings(max_examples=15, derandomize=True, deadline=None)
seeds = st.integers(0, 2**32)


def random_codes(rng, count):
    """Codes that show about half of their bits."""
    return rng.integers(0, 2**64, (count, 2, 256), np.uint64)


def with_flips(rng, code, share):
    flips = np.packbits(rng.random((256, 64)) < share, axis=1).view(np.uint64)[:, 0]
    return np.stack([code[0] ^ flips, code[1]])


@quick
@given(seeds, st.integers(-32, 32), st.floats(0, 0.3))
def test_with_ample_bits_the_distance_is_the_share_that_differ(seed, shift, share):
    rng = np.random.default_rng(seed)
    references = random_codes(rng, 3)
    references[:, 1] = 2**64 - 1
    distances, rotations = elastic.search(np.roll(with_flips(rng, references[1], share), shift, 1)[None], references)
    assert distances[1] == pytest.approx(share, abs=0.015) and min(distances[0], distances[2]) > 0.47
    assert rotations[1] == pytest.approx(-shift * 360 / 256, abs=0.2)


@quick
@given(seeds, st.integers(-30, 30))
def test_the_distance_is_the_same_from_either_side(seed, shift):
    rng = np.random.default_rng(seed)
    (first,) = random_codes(rng, 1)
    second = np.roll(with_flips(rng, first, 0.2), shift, axis=1)
    second[:, :100] = np.roll(second, 2, axis=1)[:, :100]
    forth, back = elastic.search(first[None], second[None]), elastic.search(second[None], first[None])
    assert forth[0] == pytest.approx(back[0], abs=1e-6) and forth[1] == pytest.approx(-back[1], abs=1e-3)


def test_each_sector_may_slip_round_and_across_the_iris():
    references = random_codes(np.random.default_rng(0), 1)
    references[:, 1] = 2**64 - 1
    rows, probe = elastic.with_slipped_rows(references), np.empty_like(references)
    for sector, (row, slip) in enumerate([(0, 0), (1, 1), (2, -2), (1, 2), (0, -1), (2, 0), (1, -1), (2, 1)]):
        columns = np.s_[32 * sector : 32 * sector + 32]
        probe[0, :, columns] = np.roll(rows[row], slip, axis=1)[:, columns]
    assert elastic.search(probe, references)[0] < 0.21 < 0.4 < hamming.search(probe[0], references)[0]


def test_fewer_bits_in_common_are_less_evidence_and_a_handful_are_hardly_any():
    (code,) = random_codes(np.random.default_rng(0), 1)

    def distance(bits):
        shown = code.copy()
        shown[1] = np.where(np.arange(256) < bits // 64, np.uint64(2**64 - 1), np.uint64(0))
        return float(elastic.search(shown[None], shown[None])[0][0])

    assert [distance(bits) for bits in (4096, 1024, 256, 64)] == pytest.approx([0, 0.25, 0.4375, 0.484], abs=1e-3)


@pytest.mark.parametrize("shift", [-34, 10, 32])
def test_a_mate_in_a_long_list_has_the_distance_that_it_has_alone(shift):
    rng = np.random.default_rng(0)
    references = random_codes(rng, 2 * elastic.RIGID_SHORTLIST)
    probe = np.roll(with_flips(rng, references[700], 0.3), shift, axis=1)[None]
    distances, rotations = elastic.search(probe, references)
    assert distances.argmin() == 700
    assert np.allclose([[distances[700]], [rotations[700]]], elastic.search(probe, references[700:701]))


def test_the_compiled_loop_gives_the_same_distances_as_numpy(monkeypatch):
    codes, results = random_codes(np.random.default_rng(0), 9), []
    for few in (float("inf"), -1):
        monkeypatch.setattr(hamming, "FEW_PAIRS", few)
        results.append(elastic.search(codes[:2], codes[2:]))
    assert np.array_equal(*results)


def test_two_captures_add_evidence_only_as_far_as_they_differ():
    fused = default_matcher().fused
    assert fused(0.41, 0.41, between=0.0) == pytest.approx(0.41)
    assert fused(0.41, 0.41, between=0.45) < fused(0.41, 0.41, between=0.2) < 0.41
