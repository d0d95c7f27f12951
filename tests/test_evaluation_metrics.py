import numpy as np
import pytest
from pyeer import eer_stats
from scipy.special import ndtr

from limbal import LimbalError
from limbal.evaluation.metrics import Curve, Metrics
from limbal.evaluation.plots import pixels, plot_det, plot_histograms, plot_roc


@pytest.mark.parametrize("decimals", [2, 3, 12], ids=["many ties", "some ties", "no ties"])
@pytest.mark.parametrize("seed", range(3))
def test_metrics_agree_with_pyeer(seed, decimals):
    random = np.random.default_rng(seed)
    mated, non_mated = random.normal(0.33, 0.06, 701).round(decimals), random.normal(0.46, 0.02, 20_000).round(decimals)
    curve = Curve.of(mated, non_mated)
    thresholds, fmr, fnmr = eer_stats.calculate_roc(mated, non_mated, ds_scores=True)
    index, _, _, eer = eer_stats.get_eer_values(fmr, fnmr)

    assert curve.eer == pytest.approx(eer)
    both = np.concatenate([mated, non_mated])
    assert np.array_equal(both < curve.eer_threshold, both <= thresholds[index])  # pyeer accepts its threshold
    assert curve.auc == pytest.approx(eer_stats.calculate_roc_auc(np.append(fmr, 0), np.append(fnmr, 1)))
    moments = mated.mean(), mated.std(), non_mated.mean(), non_mated.std()
    assert curve.d_prime == pytest.approx(eer_stats.get_decidability_value(*moments))
    for rate in (1e-3, 1e-4):
        assert curve.fnmr_at(rate) == pytest.approx(fnmr[fmr <= rate].min())
        if decimals == 12:  # With ties pyeer takes the nearest FMR, even one above the target.
            assert curve.fnmr_at(rate) == pytest.approx(eer_stats.get_fmr_op(fmr, fnmr, rate)[1])


@pytest.mark.parametrize(
    ("mated", "non_mated", "eer", "threshold", "auc"),
    [
        ([0.1, 0.2], [0.4, 0.5], 0, 0.3, 1),
        ([0.4, 0.5], [0.1, 0.2], 1, 0.3, 0),
        ([0.1, 0.1, 0.1, 0.4], [0.1, 0.4, 0.4, 0.4], 0.25, 0.25, 0.75),
        ([0.3, 0.3], [0.3], 0.5, 0.3, 0.5),
    ],
    ids=["separated", "reversed", "tied", "all equal"],
)
def test_known_cases(mated, non_mated, eer, threshold, auc):
    curve = Curve.of(mated, non_mated)
    assert (curve.eer, curve.eer_threshold, curve.auc) == pytest.approx((eer, threshold, auc))
    point = curve.at(curve.eer_threshold)
    assert (point.fmr + point.fnmr) / 2 == eer


def test_a_distance_at_the_threshold_is_no_match():
    point = Curve.of([0.3, 0.4], [0.39, 0.4, 0.5, 0.5]).at(0.4)
    assert (point.fnmr, point.fmr) == (0.5, 0.25)


def test_an_fmr_needs_its_inverse_in_pairs():
    assert Curve.of([0.2, 0.45], np.linspace(0.4, 0.5, 999)).fnmr_at(1e-3) is None
    assert Curve.of([0.2, 0.45], np.linspace(0.4, 0.5, 1000)).fnmr_at(1e-3) == 0.5


def test_missing_pairs_give_no_figure():
    assert Metrics.of(Curve.of([], [0.3, 0.5]), 0.4) == Metrics(*[None] * 6, 0.5, None, None, None)
    assert Metrics.of(Curve.of([], []), 0.4) == Metrics(*[None] * 10)
    assert Curve.of([0.1], [0.5]).d_prime is None


def test_failures_count_in_rates_but_not_in_d_prime():
    curve = Curve.of([0.1, 0.3, 1, 1], [0.4, 0.6, 1, 1])
    assert (curve.at(0.35).fnmr, curve.d_prime) == pytest.approx((0.5, 3))


def test_distances_must_be_finite():
    with pytest.raises(LimbalError, match="finite"):
        Curve.of([np.nan], [0.5])


def test_pooling_is_the_curve_of_all_the_pairs():
    pooled = Curve.pooled([Curve.of([0.1, 0.4], [0.4]), Curve.of([0.1], [0.3, 0.4])])
    assert pooled.distances.tolist() == [0.1, 0.3, 0.4]
    assert (pooled.mated.tolist(), pooled.non_mated.tolist()) == ([2, 0, 1], [0, 1, 2])


@pytest.mark.parametrize("plot", [plot_histograms, plot_roc, plot_det])
def test_plots_name_several_curves_in_plain_text(plot):
    curves = {r"$\nonsense$": Curve.of([0.1, 0.45], [0.4, 0.5]), "perfect": Curve.of([0.1], [0.5])}
    figure = plot(curves)
    legend = " ".join(text.get_text() for text in figure.axes[0].get_legend().get_texts())
    assert all(label in legend for label in curves)
    assert pixels(figure).shape[2] == 3


def test_a_det_curve_has_only_rates_that_were_measured():
    curve = Curve.of([0.1, 0.2, 0.42, 0.44], [0.41, 0.43, 0.45, 0.46, 0.47])
    drawn = ndtr(plot_det({"": curve}).axes[0].lines[0].get_xydata()).round(9)
    assert drawn.tolist() == [[0.2, 0.5], [0.2, 0.25], [0.4, 0.25]]
