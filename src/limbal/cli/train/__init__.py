import typer

from limbal.cli.train import recognition, stylegan

app = typer.Typer(help="Train a network. Run the same command again to resume.", no_args_is_help=True)
for command in (
    recognition.segmenter,
    recognition.matcher,
    recognition.frontalizer,
    recognition.filters,
    stylegan.generator,
    stylegan.small_generator,
    stylegan.encoder,
):
    app.command()(command)
