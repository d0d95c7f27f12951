"""The studio's routes: four files of its own, and four requests that the page makes."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

from flask import Flask, Response, abort, render_template, request
from werkzeug.exceptions import HTTPException, RequestEntityTooLarge

from limbal.editing.attributes import ATTRIBUTES
from limbal.errors import LimbalError
from limbal.studio import answers, guards, sources
from limbal.studio.answers import Answer

PAGE = Path(__file__).parent / "page"
ASSETS = {"studio.css": "text/css", "studio.js": "text/javascript", "icon.svg": "image/svg+xml"}
LARGEST_SEED = 2**32 - 1


def create_app() -> Flask:
    app = Flask(__name__, static_folder=None, template_folder=PAGE)
    app.config["MAX_CONTENT_LENGTH"] = guards.LARGEST_UPLOAD
    app.before_request(guards.refuse_strangers)
    app.after_request(guards.add_headers)
    shelf, worker = sources.Shelf(), ThreadPoolExecutor(1)

    def in_turn(work: Callable[[], Answer]) -> Answer:
        """One thread does all the work, so nothing needs a lock and PyTorch keeps its caches."""
        return worker.submit(work).result()

    def shelved(source: sources.Source) -> Answer:
        return answers.opened(source) | {"key": shelf.add(source)}

    @app.get("/")
    def page() -> str:
        limits = {"largest_seed": LARGEST_SEED, "largest_upload": guards.LARGEST_UPLOAD}
        return render_template("index.html", decoders=sources.DECODERS, sliders=answers.sliders(), **limits)

    @app.get("/<name>")
    def asset(name: str) -> Response:
        if name not in ASSETS:
            abort(404)
        return Response((PAGE / name).read_bytes(), mimetype=ASSETS[name])

    @app.post("/api/upload")
    def upload() -> Answer:
        name, data = request.args.get("name", "the upload"), request.get_data()  # not a form, which would go to disk
        return in_turn(lambda: shelved(sources.uploaded(name, data)))

    @app.post("/api/generate")
    def generate() -> Answer:
        decoder, seed = _field("decoder", str), _whole("seed", 0, LARGEST_SEED)
        capture, gaze = _whole("capture", 0, LARGEST_SEED, default=0), _whole("gaze", -60, 60, default=0)
        return in_turn(lambda: shelved(sources.generated(decoder, seed, capture, gaze)))

    @app.post("/api/edit")
    def edit() -> Answer:
        key, targets = _field("key", str), _field("targets", dict)
        if not all(name in ATTRIBUTES and type(x) in (int, float) and abs(x) < 1e4 for name, x in targets.items()):
            abort(400, f"expected targets as numbers, for any of {', '.join(ATTRIBUTES)}")
        return in_turn(lambda: answers.edited(shelf[key], targets))

    @app.post("/api/compare")
    def compare() -> Answer:
        reference, probe = _field("reference", str), _field("probe", str)
        return in_turn(lambda: answers.compared(shelf[reference], shelf[probe]))

    too_large = f"the file is above the limit of {guards.LARGEST_UPLOAD // 1_000_000} MB"
    app.register_error_handler(LimbalError, lambda error: ({"error": str(error)}, 422))
    app.register_error_handler(sources.ExpiredError, lambda error: ({"error": str(error), "expired": True}, 422))
    app.register_error_handler(RequestEntityTooLarge, lambda error: ({"error": too_large}, 413))
    app.register_error_handler(HTTPException, lambda error: ({"error": error.description}, error.code))
    return app


def _field(name: str, kind: type, default: object = None) -> Any:
    value = request.json.get(name, default) if isinstance(request.json, dict) else None
    if type(value) is not kind:
        abort(400, f"expected the {name} as {'a whole number' if kind is int else f'a {kind.__name__}'}")
    return value


def _whole(name: str, least: int, most: int, default: int | None = None) -> int:
    if not least <= (value := _field(name, int, default)) <= most:
        abort(400, f"expected a {name} from {least} to {most}, got {value}")
    return value
