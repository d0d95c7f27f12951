"""Self-contained HTML pages. Users' text is escaped, and pictures are embedded."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from limbal.io.files import write_file
from limbal.io.images import data_uri


def write_page(path: Path, name: str, *, force: bool, private: bool = False, **values: object) -> None:
    """Fill in the template `pages/<name>.html`."""
    pages = Environment(loader=PackageLoader("limbal.evaluation", "pages"), autoescape=True, undefined=StrictUndefined)
    pages.filters["data_uri"] = data_uri
    write_file(
        path,
        pages.get_template(f"{name}.html").render(values).encode(errors="backslashreplace"),
        force=force,
        private=private,
    )
