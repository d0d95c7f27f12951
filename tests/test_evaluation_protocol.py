import json
from dataclasses import replace
from itertools import combinations
from pathlib import Path

import numpy as np
import pytest
from scipy.stats import binomtest

from limbal import LimbalError
from limbal.evaluation import bootstrap, figures, scoring, summary
from limbal.evaluation.metrics import Curve
from limbal.evaluation.pairing import Pairing
from limbal.evaluation.protocol import evaluate_samples
from limbal.evaluation.report import write_report
from limbal.evaluation.results import results_of
from limbal.evaluation.samples import Sample
from limbal.io.manifests import Entry


class Ruler:
    """Features are points, and distances are in steps of 1/64, which floats and six decimals both hold exactly."""

    settings, shape = "ruler", (-1,)

    def distances(self, probe, references):
        return (np.linalg.norm(references - probe, axis=1).round().clip(0, 63) / 64).astype(np.float32), None

    def threshold(self):
        return 10 / 64


class FineRuler(Ruler):
    def distances(self, probe, references):
        return np.linalg.norm(references - probe, axis=1).astype(np.float32) / 200, None


@pytest.fixture(autouse=True)
def fewer_resamples(monkeypatch):
    monkeypatch.setattr(bootstrap, "RESAMPLES", 200)


def sample(name, subject, point, eye="L", gaze=None, **measured):
    features = None if point is None else np.atleast_1d(point).astype(float)
    failure = "no iris found" if point is None else None
    return Sample(Entry(Path(name), name, subject, eye, gaze=gaze), features, failure, **measured)


def crowd(subjects, captures=4, noise=3):
    random = np.random.default_rng(0)
    return [
        sample(f"{subject}/{capture}", str(subject), centre + random.normal(0, noise, 4))
        for subject, centre in enumerate(random.normal(0, 10, (subjects, 4)))
        for capture in range(captures)
    ]


@pytest.mark.parametrize("workers", [1, 3])
def test_all_pairs_are_those_of_a_plain_loop(workers):
    samples = crowd(35)
    samples[5] = replace(samples[5], features=None, failure="no iris found")
    samples[8] = replace(samples[8], entry=replace(samples[8].entry, eye="R"))
    expected, matrix = [], np.full((len(samples),) * 2, np.inf)
    for (i, a), (j, b) in combinations(enumerate(samples), 2):
        distance = 1 if 5 in (i, j) else Ruler().distances(a.features, b.features[None])[0][0]
        expected.append((i, j, a.entry.identity == b.entry.identity, distance))
        matrix[i, j] = matrix[j, i] = distance
    same = np.array([[a.entry.identity == b.entry.identity for a in samples] for b in samples])
    hits = np.where(same, matrix, np.inf).min(1) < np.where(same, np.inf, matrix).min(1)

    evaluation = evaluate_samples(samples, None, Ruler(), workers)
    assert evaluation.scores.pairs.tolist() == expected
    assert evaluation.metrics.rank1 == np.delete(hits, 8).mean()  # The one right eye has no mate to find.
    plain = Curve.of(*([pair[3] for pair in expected if pair[2] == kind] for kind in (True, False)))
    assert (evaluation.metrics.eer, evaluation.metrics.auc) == (plain.eer, plain.auc)
    assert evaluation.metrics.failure_to_enrol == 1 / len(samples)
    listed = scoring.score_listed(Pairing(samples, listed=evaluation.scores.pairs[::-1]), Ruler(), workers)
    assert listed.pairs.tolist() == expected[::-1] and np.array_equal(listed.searches.cmc, evaluation.cmc)


def test_probes_meet_only_references_and_never_their_own_file():
    references = [sample("a1", "a", 0), sample("a2", "a", 2), sample("b1", "b", 20)]
    probes = [sample("x/../a1", "a", 0), sample("b2", "b", 11), sample("c1", "c", 50)]
    evaluation = evaluate_samples(references, probes, Ruler())
    pairs = [pair[:2] for pair in evaluation.scores.pairs.tolist()]
    assert pairs == [(3, 1), (3, 2), (4, 0), (4, 1), (4, 2), (5, 0), (5, 1), (5, 2)]
    assert evaluation.metrics.rank1 == 0.5  # b2 ties between its mate and another eye, and c1 has no mate.
    assert summary.record(evaluation)["images"] == 5


def test_one_image_makes_no_pair():
    with pytest.raises(LimbalError, match="no pairs"):
        evaluate_samples([sample("a", "a", 0)], [sample("a", "a", 0)], Ruler())


def test_sampling_and_thinning_keep_the_figures_and_the_intervals(monkeypatch):
    samples = crowd(60, noise=4)
    whole = evaluate_samples(samples, None, FineRuler())
    monkeypatch.setattr(scoring, "MOST_PAIRS", 5000)
    monkeypatch.setattr(scoring, "CLOSEST", 600)
    monkeypatch.setattr(bootstrap, "CLOSEST", 600)
    monkeypatch.setattr(bootstrap, "FURTHEST", 200)
    sampled = evaluate_samples(samples, None, FineRuler())

    assert sampled.metrics == whole.metrics and np.array_equal(sampled.cmc, whole.cmc)
    assert sampled.scores.pairs["mated"].sum() == 60 * 6
    assert len(sampled.scores.pairs) == pytest.approx(5000, rel=0.1)
    non_mated = whole.scores.pairs[~whole.scores.pairs["mated"]]
    assert np.array_equal(sampled.scores.closest["distance"], np.sort(non_mated["distance"])[:600])
    assert "a random 17.4% of the non-mated" in summary.text(sampled)
    for name in ("eer", "auc", "d_prime", "fnmr_at_fmr_1e_3"):
        low, high = whole.intervals[name]
        assert sampled.intervals[name] == pytest.approx((low, high), abs=0.2 * (high - low))


@pytest.mark.parametrize("noise", [1, 4], ids=["separated", "overlapping"])
def test_intervals_are_those_of_literally_redrawing_subjects(noise):
    samples = crowd(12, captures=3, noise=noise)
    evaluation = evaluate_samples(samples, None, Ruler())
    points = np.array([s.features for s in samples])
    blocks = np.array([Ruler().distances(point, points)[0] for point in points]).reshape(12, 3, 12, 3)
    random, curves = np.random.default_rng(0), []
    for _ in range(bootstrap.RESAMPLES):
        drawn = random.integers(12, size=12)
        mated = [blocks[a, :, a][np.triu_indices(3, 1)] for a in drawn]
        curves.append(Curve.of(mated, [blocks[a, :, b] for a, b in combinations(drawn, 2) if a != b]))
    draws, tail = bootstrap.Bootstrap(samples).figures(evaluation.scores), 0.01076  # Φ(−2.201 √(12/11)), by t(11)
    for name in ("eer", "eer_threshold", "auc", "d_prime"):
        assert draws[name] == pytest.approx([getattr(curve, name) for curve in curves])
    for name in ("eer_threshold", "d_prime"):
        assert evaluation.intervals[name] == pytest.approx(np.quantile(draws[name], [tail, 1 - tail]), rel=1e-3)


def test_errors_of_one_subject_widen_the_interval():
    samples = [sample(f"{s}/{c}", str(s), None if s == 0 else 100 * s + c) for s in range(10) for c in range(8)]
    evaluation = evaluate_samples(samples, None, Ruler())
    assert (evaluation.metrics.fnmr, evaluation.metrics.rank1, evaluation.metrics.failure_to_enrol) == (0.1, 0.9, 0.1)
    for name in ("fnmr", "failure_to_enrol"):  # Resampling the 280 pairs would give 0.07 to 0.14.
        low, high = evaluation.intervals[name]
        assert low == 0 and binomtest(1, 10).proportion_ci().high < high < 0.6  # as of a little under ten trials


def test_a_rate_with_no_errors_has_the_binomial_interval():
    samples = [sample(f"{s}/{c}", str(s), 100 * s + c) for s in range(10) for c in range(3)]
    intervals = evaluate_samples(samples, None, Ruler()).intervals
    assert intervals["fnmr"] == pytest.approx(binomtest(0, 30).proportion_ci())
    assert intervals["rank1"] == pytest.approx(binomtest(30, 30).proportion_ci())


def test_breakdowns():
    references = [sample("a", "a", 0, gaze=0, pupil_ratio=30), sample("b", "b", 40, estimated_gaze=1, pupil_ratio=30)]
    probes = [
        sample("a1", "a", 4, gaze=-30, estimated_gaze=0, pupil_ratio=32),
        sample("b1", "b", 56, estimated_gaze=47, pupil_ratio=18),
        sample("b2", "b", None),
    ]
    evaluation = evaluate_samples(references, probes, Ruler())
    rows = [(4 / 64, 0), (16 / 64, 1), (None, 1)]
    for groups, labels in (
        (evaluation.by_gaze, ["-30°", "50°", "unknown"]),
        (evaluation.by_dilation, ["0 to 5", "10 to 15", "unknown"]),
    ):
        assert [group.label for group in groups] == labels
        assert [(group.mean_mated, group.fnmr) for group in groups] == rows
    worst = evaluation.by_subject[0]
    assert (worst.subject, worst.mated_pairs, worst.false_non_matches) == ("b", 2, 2)
    assert (worst.mean_mated, worst.nearest_non_mated) == (16 / 64, 36 / 64)


@pytest.mark.parametrize(
    ("people", "missing", "note"),
    [
        ([(subject, 20 * index) for index, subject in enumerate("abcdef")], "eer", "no mated pairs"),
        ([("a", 0), ("a", 3)], "fmr", "no non-mated pairs"),
        ([(subject, None) for subject in "aabbccddee"], "d_prime", "10 of 10 images gave no template"),
    ],
    ids=["no mates", "one eye", "all failed"],
)
def test_thin_data_gives_nulls_and_says_why(tmp_path, monkeypatch, people, missing, note):
    monkeypatch.setattr(figures, "FORMATS", ["svg"])
    samples = [sample(str(index), *person) for index, person in enumerate(people)]
    page = write_report(evaluate_samples(samples, None, Ruler()), tmp_path).read_text("utf-8")
    record = json.loads((tmp_path / "metrics.json").read_text())
    assert record[missing] is record["intervals"][missing] is None
    assert note in " ".join(record["notes"]) and note in page and "too few pairs" in page


def test_ranks_and_open_set_rates_are_those_of_plain_searches():
    samples = crowd(60, captures=3, noise=5)
    references, probes = samples[:150:3], [one for one in samples if one not in samples[:150:3]]  # Ten have no mate.
    evaluation = evaluate_samples(references, probes, FineRuler())
    ranks, mates, others = [], [], []
    for probe in probes:
        distances = FineRuler().distances(probe.features, np.array([one.features for one in references]))[0]
        same = np.array([one.entry.subject == probe.entry.subject for one in references])
        others.append(distances[~same].min())
        if same.any():
            ranks.append(1 + (distances < distances[same][0]).sum())
            mates.append(distances[same][0])
    ranks, mates, others = map(np.array, (ranks, mates, others))
    assert evaluation.cmc == pytest.approx([(ranks <= rank).mean() for rank in range(1, 21)])
    for threshold in (0.03, 0.06, 0.2):
        point = evaluation.open_set.at(threshold)
        missed = (ranks > 1) | (mates >= threshold)
        assert (point.fmr, point.fnmr) == pytest.approx(((others < threshold).mean(), missed.mean()))
    threshold = np.sort(others)[len(others) // 100]
    assert evaluation.metrics.fnir_at_fpir_1e_2 == pytest.approx(((ranks > 1) | (mates >= threshold)).mean())


def test_two_eyes_are_fused_by_their_mean_and_one_stands_in_for_a_failed_other():
    points = np.random.default_rng(0).integers(0, 60, (6, 2, 2)).tolist()  # subject, capture, eye
    points[0][0][1] = None
    samples = [
        sample(f"{subject}/{'LR'[eye]}/{capture}", str(subject), points[subject][capture][eye], "LR"[eye])
        for subject, eye, capture in np.ndindex(6, 2, 2)
    ]
    expected = {True: [], False: []}
    for one, other in combinations(np.ndindex(6, 2), 2):
        eyes = zip(points[one[0]][one[1]], points[other[0]][other[1]], strict=True)
        expected[one[0] == other[0]].append(np.mean([abs(a - b) / 64 for a, b in eyes if None not in (a, b)]))
    both = evaluate_samples(samples, None, Ruler()).two_eyes.curves["both eyes"]
    assert both.distances.repeat(both.mated).tolist() == sorted(expected[True])
    assert both.distances.repeat(both.non_mated).tolist() == sorted(expected[False])


def test_a_difference_is_resampled_in_pairs():
    samples = crowd(20, noise=4)
    nudged, halved = (
        [replace(one, features=one.features * by) for one in samples] for by in ([1, 1, 1, 1.1], [1, 1, 0, 0])
    )
    first, same, near, worse = results_of(
        [scoring.score(one, None, FineRuler()) for one in (samples, samples, nudged, halved)]
    )
    assert same.matcher == "ruler (2)" and same.differences["auc"].interval == (0, 0)
    assert np.ptp(near.differences["d_prime"].interval) < np.ptp(first.intervals["d_prime"]) / 5
    assert worse.differences["auc"].value == worse.metrics.auc - first.metrics.auc
    assert worse.differences["auc"].is_significant and not same.differences["auc"].is_significant
