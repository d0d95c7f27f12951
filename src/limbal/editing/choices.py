"""The options that are chosen by name. The command line reads them too, so nothing here may import PyTorch."""

from typing import Literal, get_args

from limbal.errors import LimbalError

DecoderName = Literal["photo", "eye", "stylegan"]
SolverName = Literal["gauss-newton", "adam"]
Turn = Literal["camera", "eye"]  # what moves to change the gaze
Space = Literal["z", "w", "w+"]
Fit = Literal["stretch", "pad"]
Method = Literal["texture", "optimise", "encoder", "hybrid"]  # of inversion


def check_turn(turn: str) -> None:
    if turn not in get_args(Turn):
        raise LimbalError(f"expected to turn the camera or the eye, got {turn!r}")
