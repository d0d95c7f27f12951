"""The options of the commands that use a StyleGAN."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer


class Space(StrEnum):
    Z = "z"
    W = "w"
    W_PLUS = "w+"


class Fit(StrEnum):
    STRETCH = "stretch"
    PAD = "pad"


GeneratorFile = Annotated[
    Path | None,
    typer.Option("--weights", help="A StyleGAN: from `limbal train generator`, or NVIDIA's .pkl. [default: Limbal's]"),
]
Label = Annotated[int | None, typer.Option(min=0, help="For a conditional StyleGAN: the class.")]
FitOption = Annotated[Fit | None, typer.Option(help="How a square StyleGAN fills 640×480. [default: stretch]")]
