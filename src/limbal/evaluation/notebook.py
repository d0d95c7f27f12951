"""An evaluation as a notebook shows it."""

from limbal.evaluation import plots, summary
from limbal.evaluation.results import Result
from limbal.io.notebook import card


def evaluation_card(first: Result, *others: Result) -> str:
    figures = {
        "Scores": plots.plot_histograms({first.matcher: first.curve}, first.threshold),
        "DET": plots.plot_det({result.matcher: result.curve for result in (first, *others)}),
    }
    header, *rows = summary.table(first)
    values = {label: f"{value} ({header[2]} {interval})" if interval else value for label, value, interval in rows}
    pictures = {caption: plots.pixels(figure) for caption, figure in figures.items()}
    return card(summary.headline(first), pictures, values)
