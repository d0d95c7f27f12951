from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import AsJson, Device, Force, SegmenterFile, printable, show
from limbal.cli.generators import FitOption, GeneratorFile, Label
from limbal.editing.choices import Method, Space
from limbal.errors import naming
from limbal.io.notes import EDITED


def invert(
    image: Annotated[Path, typer.Argument(help="The image to invert.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The latent to write, which `limbal edit` takes.")],
    method: Annotated[Method, typer.Option(help="Only texture keeps the identity.")] = "texture",
    picture: Annotated[Path | None, typer.Option(help="Also write the image that the latent shows.")] = None,
    weights: GeneratorFile = None,
    encoder: Annotated[Path | None, typer.Option(help="Weights from `limbal train encoder`.")] = None,
    space: Annotated[Space, typer.Option(help="The latent space.")] = "w",
    steps: Annotated[int, typer.Option(min=1, help="Of each optimisation.")] = 50,
    label: Label = None,
    fit: FitOption = None,
    segmenter: SegmenterFile = None,
    device: Device = "cpu",
    force: Force = False,
    as_json: AsJson = False,
) -> None:
    """Find the latent with which a StyleGAN shows this eye.

    Example: limbal invert eye.png -o eye.latent
    """
    if picture and picture.resolve() == output.resolve():
        raise typer.BadParameter("--picture and --output must be different files")

    import limbal
    from limbal.io.images import format_of
    from limbal.io.outputs import check_outputs
    from limbal.io.permissions import derived_from

    check_outputs([output, picture], [image, weights, encoder, segmenter], force)
    if picture:
        format_of(picture, noted=True)
    with limbal.on_device(device), naming(image):
        result = limbal.invert(
            limbal.read_image(image),
            weights,
            method=method,
            space=space,
            steps=steps,
            encoder=encoder,
            label=label,
            fit=fit or "stretch",
            segmenter=limbal.Segmenter(segmenter),
        )
    with derived_from([image]):
        result.latent.save(output, force=force)
        if picture:
            limbal.write_image(picture, result.image, note=f"{EDITED}: inverted", force=force)
    verdict = "the same eye" if result.match else "a likeness that does not match"
    text = f"{printable(str(output))}: {verdict}, at identity distance {result.identity_distance:.3f}"
    show({"path": str(output), "identity_distance": result.identity_distance, "match": result.match}, text, as_json)
