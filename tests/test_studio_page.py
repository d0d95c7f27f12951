"""The studio's page in headless Chromium. Run as a script, this file redraws docs/studio.jpg."""

import re
import shutil
import threading
from contextlib import contextmanager
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

import limbal
from limbal.io.images import read_first
from limbal.io.pixels import encode
from limbal.studio import sources
from limbal.studio.server import address, listen

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OFFLINE = ["--disable-background-networking", "--no-proxy-server"]
OFFLINE += ["--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
LAPTOP = {"width": 1366, "height": 680}
PATIENCE = 40_000  # milliseconds; only a failing test waits this long

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="there is no chromium on the PATH")
expect.set_options(timeout=PATIENCE)


@contextmanager
def studio_page():
    """A browser's blank page, and the address of a studio."""
    server = listen()
    threading.Thread(target=server.serve_forever).start()
    try:
        with sync_playwright() as playwright:
            browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OFFLINE)
            page = browser.new_page(viewport=LAPTOP)
            page.set_default_timeout(PATIENCE)
            yield page, address(server)
    finally:
        server.shutdown()


@pytest.fixture(scope="module")
def studio():
    with studio_page() as opened:
        yield opened


@pytest.fixture
def page(studio):
    """The page as it opens. Every test fails if a request leaves its origin, or a script or its policy complains."""
    page, origin = studio
    requests, complaints = [], []
    listeners = {
        "request": lambda request: requests.append(request.url),
        "pageerror": lambda error: complaints.append(str(error)),
        "console": lambda message: complaints.append(message.text),
    }
    for event, listener in listeners.items():
        page.on(event, listener)
    page.goto(origin)
    settle(page)
    yield page
    for event, listener in listeners.items():
        page.remove_listener(event, listener)
    assert requests and not [url for url in requests if not url.startswith((origin, "data:"))]
    assert not [text for text in complaints if "status of 422" not in text]


def settle(page):
    expect(page.locator("[aria-busy=true]")).to_have_count(0)


def slider(page, name):
    return page.get_by_role("slider", name=name)


def drop(page, selector, name, data):
    script = """([name, text]) => {
        const transfer = new DataTransfer();
        transfer.items.add(new File([Uint8Array.from(text, (character) => character.charCodeAt(0))], name));
        return transfer;
    }"""
    transfer = page.evaluate_handle(script, [name, data.decode("latin-1")])
    page.dispatch_event(selector, "drop", {"dataTransfer": transfer})
    settle(page)


def test_an_image_is_dropped_edited_by_keyboard_downloaded_and_compared(page, eye, tmp_path):
    drop(page, "#original", "<b>x.png", encode(eye(1), "PNG"))
    expect(page.locator("#original-name")).to_have_text("<b>x.png")
    assert int(slider(page, "Pupil ratio").input_value()) == round(limbal.measure(eye(1)).pupil_ratio)
    assert page.locator("#result polyline").count() == 4

    slider(page, "Pupil ratio").press("End")
    settle(page)
    _, saved = downloaded(page, lambda: page.get_by_role("link", name="Download").press("Enter"), tmp_path)
    measured = limbal.measure(saved.image)
    assert saved.note == "Edited by Limbal" and measured.pupil_ratio == pytest.approx(70, abs=1)
    assert int(slider(page, "Pupil radius").input_value()) == pytest.approx(measured.pupil_radius, abs=2)
    expect(page.locator("#identity .verdict")).to_have_text("Match")
    assert page.evaluate("document.documentElement.scrollHeight") <= LAPTOP["height"]

    page.get_by_role("button", name="Compare").click()
    expect(page.locator("#decision .verdict")).to_have_text("Match")
    expect(page.locator("#disagreement")).to_be_visible()
    drop(page, "#probe", "stranger.png", encode(eye(2), "PNG"))
    expect(page.locator("#decision .verdict")).to_have_text("No match")
    page.get_by_role("button", name="from 45°").click()
    settle(page)
    expect(page.locator("#decision")).to_contain_text(re.compile(r" Match.*gaze is [345]\d°", re.DOTALL))
    assert page.evaluate("document.documentElement.scrollHeight") <= LAPTOP["height"]

    page.get_by_role("tab", name="Compare").press("ArrowLeft")
    page.get_by_role("button", name="Release pupil ratio").press("Enter")
    expect(page.locator("#identity .distance")).to_have_text("0.000")


def test_a_bad_file_or_target_is_explained_and_loses_nothing(page):
    slider(page, "Gaze, to the right").fill("20")
    settle(page)
    shown = page.locator("#result img").get_attribute("src")
    page.locator("#edit input[type=file]").set_input_files({"name": "a.png", "mimeType": "", "buffer": b"words"})
    expect(page.get_by_role("alert")).to_contain_text("a.png: not an image")

    slider(page, "Iris radius").evaluate("slider => slider.max = 400")
    slider(page, "Iris radius").fill("400")
    expect(page.get_by_role("alert")).to_contain_text("reach iris radius 400")
    assert int(slider(page, "Iris radius").input_value()) < 200
    assert page.locator("#result img").get_attribute("src") == shown


def downloaded(page, click, tmp_path):
    with page.expect_download() as download:
        click()
    download.value.save_as(tmp_path / "out.png")
    return download.value.suggested_filename, read_first(tmp_path / "out.png")


def test_a_download_waits_for_the_edit_of_an_eye_that_the_server_has_let_go(page, eye, tmp_path, monkeypatch):
    drop(page, "#original", "eye.png", encode(eye(1), "PNG"))
    expect(page.get_by_label("Seed")).to_have_value("")
    name, saved = downloaded(page, page.locator("#download").click, tmp_path)
    assert (name, saved.note) == ("eye.png", "") and (saved.image == eye(1)).all()

    monkeypatch.setattr(sources.Shelf, "__getitem__", forgetting_once(sources.Shelf.__getitem__))
    at_once = """slider => {
        slider.value = 60;
        slider.dispatchEvent(new Event("input"));
        document.querySelector("#download").click();
    }"""
    name, saved = downloaded(page, lambda: slider(page, "Pupil ratio").evaluate(at_once), tmp_path)
    assert (name, saved.note) == ("eye-edited.png", "Edited by Limbal")
    assert limbal.measure(saved.image).pupil_ratio == pytest.approx(60, abs=1)


def forgetting_once(look_up):
    keys = ["forgotten"]
    return lambda shelf, key: look_up(shelf, keys.pop() if keys else key)


def test_the_controls_tell_what_applies_and_stay_beside_the_pictures(page, tmp_path):
    opening, radius = slider(page, "Eyelid opening"), slider(page, "Iris radius")
    longest = int(opening.get_attribute("max"))
    radius.press("End")
    settle(page)
    shown = int(page.locator("#eyelid_opening").locator("..").locator(".value").inner_text().split()[0])
    assert int(opening.input_value()) == shown > longest
    radius.press("Home")
    expect(page.locator("#limits")).to_contain_text("Iris radius should be 80 or more.")

    page.get_by_label("Generator").select_option("stylegan")
    expect(slider(page, "Gaze, upwards")).to_be_disabled()
    expect(slider(page, "Gaze, upwards")).to_have_accessible_description("The StyleGAN has no control of this")
    settle(page)

    devtools, data = (
        page.context.new_cdp_session(page),
        {"items": [], "files": [str(tmp_path)], "dragOperationsMask": 1},
    )
    for step in ("dragEnter", "dragOver", "drop"):
        devtools.send("Input.dispatchDragEvent", {"type": step, "x": 500, "y": 200, "data": data})
    expect(page.get_by_role("alert")).to_contain_text(f"{tmp_path.name}: this is a folder")

    for width in (860, 420, LAPTOP["width"]):
        page.set_viewport_size(LAPTOP | {"width": width})
        slider(page, "Roll").scroll_into_view_if_needed()
        expect(page.locator("#result")).to_be_in_viewport(ratio=0.99)
        assert page.evaluate("document.documentElement.scrollWidth") <= width


def test_a_slow_answer_never_replaces_a_newer_one(page):
    held, asked = [], []

    def hold_the_first(route):
        asked.append(route.request.post_data_json["targets"])
        held.append(route) if len(asked) == 1 else route.continue_()

    def held_request():
        for _ in range(PATIENCE // 10):
            if not held:
                page.wait_for_timeout(10)
        return held.pop()

    page.route("**/api/edit", hold_the_first)
    for gaze in (-30, -10, 10, 30):
        slider(page, "Gaze, to the right").fill(str(gaze))
    held_request().continue_()
    settle(page)
    assert asked == [{"gaze": -30}, {"gaze": 30}]
    assert float(page.locator("#result-name").inner_text().split()[1]) == pytest.approx(30, abs=5)  # as measured

    asked.clear()
    slider(page, "Gaze, to the right").fill("40")
    page.get_by_label("Seed").fill("1")
    page.get_by_label("Seed").press("Enter")
    expect(page.locator("#original-name")).to_have_text("seed 1")
    stale = held_request()
    asked.clear()
    stale.continue_()
    following = held_request()  # the page asks this once it has dealt with the stale answer
    assert page.locator("#result img").get_attribute("src") == page.locator("#original img").get_attribute("src")
    following.continue_()
    settle(page)
    page.unroute_all()


if __name__ == "__main__":
    with studio_page() as (shown, origin):
        shown.goto(origin)
        for name, value in (("Pupil ratio", "58"), ("Gaze, to the right", "30")):
            slider(shown, name).fill(value)
            settle(shown)
        shown.locator("h1").click()
        shown.screenshot(path=Path(__file__).parents[1] / "docs/studio.jpg", quality=75, animations="disabled")
