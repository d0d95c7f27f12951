from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from limbal.cli.common import AsJson, Device, Force, SegmenterFile, SolverOption, Turning, given, printable, show
from limbal.cli.generators import FitOption, GeneratorFile, Label, Truncation
from limbal.editing.choices import DecoderName, Space
from limbal.editing.keywords import with_targets
from limbal.errors import naming
from limbal.io.notes import edited_note, synthetic_note


@with_targets(lambda attribute: Annotated[float | None, typer.Option(help=attribute.help)])
def edit(
    output: Annotated[Path, typer.Option("--output", "-o", help="The image to write.")],
    image: Annotated[Path | None, typer.Argument(help="The image to edit, or a latent from `limbal invert`.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="Edit a generated eye instead.")] = None,
    *,
    turn: Turning = "camera",
    mask: Annotated[Path | None, typer.Option(help="Also write a mask: 255 iris, 128 invented, 0 the rest.")] = None,
    labels: Annotated[Path | None, typer.Option(help="Your own labels, to write moved as OUTPUT-labels.png.")] = None,
    classes: Annotated[Path | None, typer.Option(help="Also write 0 other, 1 sclera, 2 iris and 3 pupil.")] = None,
    invented: Annotated[Path | None, typer.Option(help="Also write 255 wherever pixels were filled in.")] = None,
    pattern_seed: Annotated[int | None, typer.Option(min=0, help="Draws any noise, glare or lens.")] = None,
    decoder: Annotated[DecoderName | None, typer.Option(help="[default: photo for an image, eye for a seed]")] = None,
    weights: GeneratorFile = None,
    space: Annotated[Space | None, typer.Option(help="For stylegan: the latent space. [default: z]")] = None,
    truncation: Truncation = None,
    label: Label = None,
    fit: FitOption = None,
    gate: Annotated[bool, typer.Option(help="Refuse a seed whose eye fails the ISO quality checks.")] = True,
    solver: SolverOption = "gauss-newton",
    tolerance: Annotated[float, typer.Option(help="How near to each target is near enough.")] = 1.0,
    max_steps: Annotated[int, typer.Option(min=1, help="The most steps that the solver takes.")] = 2000,
    identity_loss: Annotated[bool, typer.Option(help="Use the identity term.")] = True,
    identity_weight: Annotated[float, typer.Option(min=0, help="Weight of the identity term.")] = 1.0,
    attribute_weight: Annotated[float, typer.Option(min=0, help="Weight of the attribute terms.")] = 1.0,
    mask_weight: Annotated[float, typer.Option(min=0, help="Weight of the mask term in sharpness edits.")] = 1.0,
    eyelid_weight: Annotated[float, typer.Option(min=0, help="Above 0, holds the eyelid opening.")] = 0.0,
    pull: Annotated[float, typer.Option(min=0, help="Weight of the pull towards the starting latent.")] = 0.0,
    filters: Annotated[
        list[Path] | None,
        typer.Option(help="ICA filters, such as HDBIF's. It repeats."),
    ] = None,
    segmenter: SegmenterFile = None,
    device: Device = "cpu",
    force: Force = False,
    as_json: AsJson = False,
    **asked: float | None,
) -> None:
    """Give an eye other attributes, and keep its identity.

    Example: limbal edit eye.png --pupil-ratio 55 --sharpness 20 -o out.png
    """
    targets = given(**asked)
    drawing = given(space=space, truncation=truncation, label=label, fit=fit)
    if (image is None) == (seed is None):
        raise typer.BadParameter("give either an IMAGE or --seed")
    from limbal.io.weights import holds_weights

    inverted = image is not None and holds_weights(image)
    possible = ["stylegan"] if inverted else ["photo"] if image else ["eye", "stylegan"]
    if (chosen := decoder or possible[0]) not in possible:
        raise typer.BadParameter("the photo decoder edits an IMAGE, eye a --seed, and stylegan a --seed or a latent")
    if (weights and chosen != "stylegan") or (drawing and (image or chosen != "stylegan")):
        raise typer.BadParameter(
            "--weights, --space, --truncation, --label and --fit go with --decoder stylegan --seed"
        )
    if chosen == "photo" and not targets:
        raise typer.BadParameter("give at least one target, such as --pupil-ratio 55")
    maps = given(mask=mask, classes=classes, invented=invented)
    if len({path.resolve() for path in (output, *maps.values())}) <= len(maps):
        raise typer.BadParameter("--output, --mask, --classes and --invented must be different files")
    moved = labels and output.with_name(f"{output.stem}-labels.png")

    import limbal
    from limbal.editing.editor import Source
    from limbal.io.files import write_files
    from limbal.io.images import check_writable, encode_image, read_first
    from limbal.io.label_maps import LabelMap
    from limbal.io.outputs import check_outputs
    from limbal.io.permissions import derived_from

    for path in (output, *maps.values()):
        check_writable(path, force)
    check_outputs([output, moved, *maps.values()], [image, labels, weights, *(filters or ()), segmenter], force)
    source: Source = seed or 0
    note, shape = edited_note("") if image else synthetic_note(seed or 0), (480, 640)
    if image and inverted:
        source = limbal.Latent.load(image, weights)
    elif image:
        photograph = read_first(image)
        source, note, shape = photograph.image, edited_note(photograph.note), photograph.image.shape
    elif chosen == "stylegan":
        with naming(weights or "Limbal's generator"):
            source = limbal.StyleGANDecoder(weights, seed or 0, **drawing)
    own = LabelMap.read(labels, shape) if labels else None
    with limbal.on_device(device), naming(image or f"seed {seed}"):
        result = limbal.edit(
            source,
            **targets,
            labels=own.values if own else None,
            pattern_seed=pattern_seed,
            turn=turn,
            gate=gate,
            solver=solver,
            weights=limbal.LossWeights(
                attribute_weight, identity_weight * identity_loss, mask_weight, eyelid_weight, pull
            ),
            tolerance=tolerance,
            max_steps=max_steps,
            filters=limbal.FilterBank(*filters) if filters else None,
            segmenter=limbal.Segmenter(segmenter),
            save_as=output,
        )
        files = {output: encode_image(output, result.image, note)}
        for name, path in maps.items():
            values = getattr(result, name)
            files[path] = encode_image(
                path, values.astype("uint8") * 255 if values.dtype == bool else values, f"Mask. {note}"
            )
        if own and moved and result.labels is not None:
            files[moved] = own.png(result.labels, f"Mask. {note}")
    with derived_from([image]):
        write_files(files, force=force)
    measured = result.measured
    text = (
        f"{printable(str(output))}: pupil ratio {measured.pupil_ratio:.1f}, pupil radius {measured.pupil_radius:.1f}, "
        f"iris radius {measured.iris_radius:.1f}, sharpness {measured.sharpness:.1f}, "
        f"eyelid opening {measured.eyelid_opening:.1f}, gaze {measured.gaze:.0f}°; "
        f"identity distance {result.identity_distance:.3f}"
    )
    record = {"path": str(output), **asdict(measured), "identity_distance": result.identity_distance}
    show(record | {"steps": result.steps, "applied": result.applied}, text, as_json)
