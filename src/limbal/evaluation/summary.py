"""An evaluation in words for a person, and as a record for a program."""

from collections.abc import Iterator
from dataclasses import asdict

import numpy as np

from limbal.evaluation.bootstrap import CONFIDENCE, FEWEST_SUBJECTS
from limbal.evaluation.protocol import Evaluation

VERSION = 1
AMPLE_ERRORS = 30  # Doddington's rule: with 30 errors, a rate is within 30% of the truth nine times in ten


def percent(rate: float) -> str:
    """Three significant digits, and more where fewer would round up to 100%."""
    digits = 3 if rate < 0.999 else 6
    return np.format_float_positional(100 * rate, digits, fractional=False, trim="-") + "%"


_FIGURES = {
    "eer": ("EER", percent),
    "eer_threshold": ("Threshold at the EER", "{:.4f}".format),
    "auc": ("AUC", "{:.6f}".format),
    "d_prime": ("d′", "{:.2f}".format),
    "fnmr_at_fmr_1e_3": ("FNMR at FMR 1e-3", percent),
    "fnmr_at_fmr_1e_4": ("FNMR at FMR 1e-4", percent),
    "fmr": ("FMR at the threshold {:.4g}", percent),
    "fnmr": ("FNMR at the threshold {:.4g}", percent),
    "rank1": ("Rank-1", percent),
    "failure_to_enrol": ("Failure to enrol", percent),
}


def record(evaluation: Evaluation) -> dict[str, object]:
    """The figures, ready for JSON."""
    scores, point = evaluation.scores, evaluation.curve.at(evaluation.threshold)
    return {
        "version": VERSION,
        "matcher": evaluation.matcher,
        "protocol": "probes" if scores.probes.start else "all pairs",
        "images": len(scores.images),
        "subjects": len(evaluation.by_subject),
        "mated_pairs": scores.curve.mated_pairs,
        "non_mated_pairs": scores.curve.non_mated_pairs,
        "threshold": evaluation.threshold,
        "false_matches": point.false_matches,
        "false_non_matches": point.false_non_matches,
        **asdict(evaluation.metrics),
        "confidence": CONFIDENCE,
        "intervals": evaluation.intervals,
        "scores": {"rows": len(scores.pairs), "non_mated_share": scores.share},
        "failures": [{"path": sample.entry.key, "reason": sample.failure} for sample in evaluation.failures],
        "notes": list(notes(evaluation)),
    }


def headline(evaluation: Evaluation) -> str:
    scores = evaluation.scores
    protocol = f"{len(scores.probes):,} probes against {scores.probes.start:,} references"
    return (
        f"{protocol if scores.probes.start else f'All pairs of {len(scores.samples):,} images'}, "
        f"from {len(evaluation.by_subject):,} subjects, matched with {evaluation.matcher}: "
        f"{scores.curve.mated_pairs:,} mated and {scores.curve.non_mated_pairs:,} non-mated pairs."
    )


def table(evaluation: Evaluation) -> list[tuple[str, str, str]]:
    """A header, then the name, value and interval of each figure."""
    rows = [("Figure", "Value", f"{CONFIDENCE:.0%} interval")]
    for name, (label, shown) in _FIGURES.items():
        value, interval = getattr(evaluation.metrics, name), evaluation.intervals[name] or ()
        text = "too few pairs" if value is None else shown(value)
        rows.append((label.format(evaluation.threshold), text, " to ".join(map(shown, interval))))
    return rows


def text(evaluation: Evaluation) -> str:
    rows = (f"{label:<30}{value:>14}   {interval}".rstrip() for label, value, interval in table(evaluation))
    return "\n".join([headline(evaluation), "", *rows, "", *notes(evaluation)]).rstrip()


def notes(evaluation: Evaluation) -> Iterator[str]:
    """Why a figure is missing, and what a reader must know to trust the rest."""
    scores, curve = evaluation.scores, evaluation.curve
    if not curve.mated_pairs:
        yield "There are no mated pairs: no two compared images have the same subject and eye."
    if not curve.non_mated_pairs:
        yield "There are no non-mated pairs: all compared images have the same subject and eye."
    for power in (3, 4) if curve.rates else ():
        if not (point := curve.at_fmr(1 / 10**power)):
            yield f"Too few pairs for FNMR at FMR 1e-{power}: it needs {10**power:,} non-mated pairs."
        elif curve.non_mated_pairs < AMPLE_ERRORS * 10**power:
            yield (
                f"FNMR at FMR 1e-{power} is rough: its threshold rests on {point.false_matches} false matches. "
                f"A firm one needs {AMPLE_ERRORS * 10**power:,} non-mated pairs."
            )
    if curve.rates and evaluation.metrics.d_prime is None:
        yield "Too few pairs for d′: it needs measured distances of both kinds, with some spread."
    if curve.rates and len(scores.searches[0]) < len(scores.probes):
        yield f"Rank-1 is over the {len(scores.searches[0]):,} images that had both a mate and a stranger to find."
    if evaluation.failures:
        yield (
            f"{len(evaluation.failures):,} of {len(scores.images):,} images gave no template. "
            "Their pairs count in every rate at distance 1, and are left out of d′ and of means."
        )
    if len(evaluation.by_subject) < FEWEST_SUBJECTS:
        yield f"Too few subjects for intervals: they need {FEWEST_SUBJECTS}."
    elif any(interval and interval[0] == interval[1] for interval in evaluation.intervals.values()):
        yield "An interval of no width is not certainty: resampling cannot show errors that were never seen."
    if scores.share < 1:
        yield (
            f"scores.csv and the breakdowns by gaze and dilation have every mated pair and a random "
            f"{percent(scores.share)} of the non-mated ones. The other figures count every pair."
        )
