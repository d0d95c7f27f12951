"""The options of the commands that use a StyleGAN."""

from pathlib import Path
from typing import Annotated

import typer

from limbal.editing.choices import Fit

GeneratorFile = Annotated[
    Path | None,
    typer.Option("--weights", help="A StyleGAN: from `limbal train generator`, or NVIDIA's .pkl. [default: Limbal's]"),
]
Truncation = Annotated[float | None, typer.Option(help="For stylegan: 0 is the mean eye. [default: 1]")]
Label = Annotated[int | None, typer.Option(min=0, help="For a conditional StyleGAN: the class.")]
FitOption = Annotated[Fit | None, typer.Option(help="How a square StyleGAN fills 640×480. [default: stretch]")]
