"""The command line. Each command imports what it needs when it runs, so that help comes at once."""

import sys

import typer

from limbal.cli import compare, convert, demo, edit, evaluate, frontalize, gallery, measure, study, template, train
from limbal.cli.common import complain
from limbal.errors import LimbalError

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
    frontalize.frontalize,
    template.template,
    compare.compare,
    gallery.enroll,
    gallery.identify,
    evaluate.evaluate,
    convert.convert,
):
    app.command(no_args_is_help=command is not demo.demo)(command)
app.add_typer(gallery.app, name="gallery")
app.add_typer(train.app, name="train")
app.add_typer(study.app, name="study")


def main(arguments: list[str] | None = None) -> None:
    try:
        app(arguments, prog_name="limbal")
    except LimbalError as error:
        complain(error)
        sys.exit(1)
