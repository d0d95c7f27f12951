"""The study's page and figures, and the function that runs it all."""

import json
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

from limbal.analysis.resampling import to_array
from limbal.evaluation import plots
from limbal.evaluation.metrics import Curve
from limbal.evaluation.off_angle.plan import MODELLED, Plan
from limbal.evaluation.off_angle.study import Results, Trial, run_study
from limbal.evaluation.page import write_page
from limbal.evaluation.studies import private_folder, study_journal, write_record
from limbal.evaluation.summary import percent
from limbal.io.digests import short_digest

VERSION = 1
METHODS = {
    "elliptical": "Elliptical",
    "pix2pix": "Pix2Pix",
    "perspective": "Perspective",
    "ray-traced": "One ray-traced strip",
    "default": "Default recogniser",
}
RIVALS = "elliptical", "pix2pix"


def study(
    plan: Plan, folder: Path, *, device: str = "cpu", workers: int | None = None, force: bool = False
) -> dict[str, Any]:
    """Run or resume the study, write whichever of its files are missing, and return its figures."""
    page, figures, settings = folder / "report.html", folder / "results.json", plan.settings()
    with study_journal(folder, settings, [page, figures], [], force):
        cache = private_folder(folder / "cache") / short_digest(json.dumps(settings).encode())  # never another run's
        results = run_study(plan, cache, device=device, workers=workers)
        record = {"version": VERSION, "settings": settings} | _record(results)
        if not figures.exists():
            write_record(figures, record)
        if not page.exists():
            strips = [to_array(strip.pixels * (0.4 + 0.6 * strip.mask)) for strip in results.example]
            values = {"methods": METHODS, "percent": percent, "strips": strips, "plots": _plots(results)}
            write_page(page, "off_angle", force=False, private=not plan.simulated, record=record, **values)
    return record


def summary(record: dict[str, Any]) -> str:
    """The mean mated distances, as a table."""
    lines = ["Mean mated distance", f"{'gaze':>5}" + "".join(f"{method:>13}" for method in METHODS)]
    for row in record["by_angle"]:
        means = [row["methods"].get(method, {}).get("mean_mated") for method in METHODS]
        lines.append(f"{row['gaze']:+4d}°" + "".join(f"{'–':>13}" if m is None else f"{m:13.3f}" for m in means))
    return "\n".join(lines)


def _record(results: Results) -> dict[str, Any]:
    plan = results.plan
    return {
        "folds": [list(split.test) for split in plan.folds],
        "by_angle": [
            {"gaze": angle, "methods": {method: _figures(_pooled(trials, method)) for method in _methods(trials)}}
            for angle, trials in results.folds.items()
        ],
        "ablation": {
            "gaze": plan.focus,
            "test_subjects": list(plan.ablation.test),
            "losses": {label: _figures(curve) for label, curve in _ablation(results).items()},
        },
        "by_subject": [_subjects(angle, trials) for angle, trials in results.folds.items() if angle in MODELLED],
        "failures": results.failures,
    }


def _figures(curve: Curve) -> dict[str, float | None]:
    return {
        "mated_pairs": curve.mated_pairs,
        "non_mated_pairs": curve.non_mated_pairs,
        "mean_mated": curve.mated_moments[0] if curve.mated_moments else None,
        "mean_non_mated": curve.non_mated_moments[0] if curve.non_mated_moments else None,
        "eer": curve.eer,
        "auc": curve.auc,
    }


def _subjects(angle: int, trials: Sequence[Trial]) -> dict[str, Any]:
    """Each subject's own ROC, and the paper's count of those that are perfect, improved and made worse."""
    rows: list[dict[str, Any]] = [
        {"subject": subject} | {method: _figures(trial.curve(method, subject)) for method in RIVALS}
        for trial in trials
        for subject in dict.fromkeys(probe.subject for probe in trial.probes)
    ]
    before, after = (np.array([row[method]["auc"] for row in rows], float).round(9) for method in RIVALS)
    counts = {"perfect_elliptical": before == 1, "perfect_pix2pix": after == 1}
    counts |= {"better": after > before, "worse": after < before}
    return {"gaze": angle} | {name: int(which.sum()) for name, which in counts.items()} | {"subjects": rows}


def _plots(results: Results) -> dict[int, dict[str, np.ndarray]]:
    """The paper's figures 4 to 7, each a few pictures by their captions."""
    first = results.folds[results.plan.focus][0]
    rivals = {METHODS[method]: first.curve(method) for method in RIVALS}
    histograms = {label: plots.plot_histograms({label: curve}) for label, curve in rivals.items()}
    limits = [figure.axes[0].get_xlim() for figure in histograms.values()]
    for figure in histograms.values():
        figure.axes[0].set_xlim(np.min(limits), np.max(limits))
    figures: dict[int, dict[str, Figure]] = {
        4: histograms,
        5: {"The test subjects of the first fold": plots.plot_roc(rivals)},
        6: {"Each has the adversarial and L1 losses too": plots.plot_roc(_ablation(results))},
        7: {
            f"{angle:+d}°": plots.plot_roc({METHODS[method]: _pooled(trials, method) for method in _methods(trials)})
            for angle in MODELLED
            if (trials := results.folds.get(angle))
        },
    }
    return {number: {text: plots.pixels(part) for text, part in parts.items()} for number, parts in figures.items()}


def _ablation(results: Results) -> dict[str, Curve]:
    baseline = next(iter(results.ablation.values())).curve("elliptical")
    return {METHODS["elliptical"]: baseline} | {label: t.curve("pix2pix") for label, t in results.ablation.items()}


def _methods(trials: Sequence[Trial]) -> list[str]:
    return [method for method in METHODS if method in trials[0].distances]


def _pooled(trials: Sequence[Trial], method: str) -> Curve:
    return Curve.pooled([trial.curve(method) for trial in trials])
