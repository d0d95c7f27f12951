"""An evaluation as a notebook shows it."""

from limbal.evaluation import plots, summary
from limbal.evaluation.protocol import Evaluation
from limbal.io.notebook import card


def evaluation_card(evaluation: Evaluation) -> str:
    curves = {evaluation.matcher: evaluation.curve}
    figures = {"Distances": plots.plot_histograms(curves, evaluation.threshold), "DET": plots.plot_det(curves)}
    header, *rows = summary.table(evaluation)
    values = {label: f"{value} ({header[2]} {interval})" if interval else value for label, value, interval in rows}
    pictures = {caption: plots.pixels(figure) for caption, figure in figures.items()}
    return card(summary.headline(evaluation), pictures, values)
