from importlib.util import find_spec
from typing import Annotated

import typer

from limbal.errors import LimbalError


def studio(
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on; 0 takes any free one.")] = 0,
    browser: Annotated[bool, typer.Option(help="Open the page in a web browser.")] = True,
) -> None:
    """Edit and compare eyes on a web page. Only this computer can reach it.

    Example: limbal studio --port 8400
    """
    if not find_spec("flask"):
        raise LimbalError("the studio needs an extra; run: pip install flask")

    import webbrowser
    from threading import Thread

    from limbal.studio.server import address, listen

    server = listen(port)
    typer.echo(address(server))
    typer.echo("The studio is running at that address. Press Ctrl+C to stop it.", err=True)
    if browser:
        Thread(target=webbrowser.open, args=[address(server)], daemon=True).start()  # some browsers never return
    server.serve_forever()
