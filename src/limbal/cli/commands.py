"""The commands. Each imports what it needs when it runs, so that help comes at once."""

from typing import Annotated

import typer

from limbal.cli import (
    compare,
    convert,
    datasets,
    demo,
    edit,
    evaluate,
    export,
    frontalize,
    gallery,
    invert,
    measure,
    studio,
    study,
    sweep,
    template,
    train,
)
from limbal.cli.groups import with_groups

app = typer.Typer(
    help="Make, edit and recognise near-infrared iris images.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    demo.demo,
    measure.measure,
    edit.edit,
    invert.invert,
    frontalize.frontalize,
    template.template,
    compare.compare,
    gallery.enroll,
    gallery.identify,
    evaluate.evaluate,
    sweep.sweep,
    datasets.augment,
    datasets.generate,
    export.export,
    convert.convert,
    studio.studio,
):
    app.command(no_args_is_help=command not in (demo.demo, studio.studio))(with_groups(command))
app.add_typer(gallery.app, name="gallery")
app.add_typer(train.app, name="train")
app.add_typer(study.app, name="study")


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        typer.echo(f"limbal {version('limbal')}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    pass
