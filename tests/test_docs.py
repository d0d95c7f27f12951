"""The manual's examples run, and what it links to or names exists.

A page's examples run in order, in one folder, and its Python blocks share their names. The README starts with no files,
and the other pages with those of `samples`.
"""

import pkgutil
import re
import runpy
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import cv2
import pytest
import typer
from PIL import Image

import limbal
from limbal.analysis.resampling import to_array
from limbal.cli.commands import app
from limbal.eye.render import visible_iris
from limbal.eye.sampling import sample
from limbal.io.weights import shipped

ROOT = Path(__file__).parents[1]
README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "docs").glob("*.md"))]
FENCE = re.compile(r"^```(\w*)\n(.*?)^```$", re.DOTALL | re.MULTILINE)
each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)

# Every example runs as printed, except these, and the lines that `check_other_program` takes.
ONLY_PARSED = ["studio", "study off-angle", "study traversal"]  # These serve for ever or take long, and have own tests.
BRIEFLY = "--steps 1 --batch-size 2 --device cpu"
SHORTENED = {
    "train segmenter": BRIEFLY,
    "train matcher": BRIEFLY,
    "train frontalizer": f"{BRIEFLY} --width 2",
    "train filters": "--eyes 2",
    "train generator": f"{BRIEFLY} --width 2 --size 32x24",
    "train small-generator": BRIEFLY,
    "train encoder": BRIEFLY,
}
FOREIGN_OPTIONS = {"--help", "--nthreads", "--num_machines", "--machine_rank", "--main_process_ip"}


def commands_of(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands_of(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


COMMANDS = dict(commands_of(typer.main.get_command(app)))


def options_of(names):
    return {option for name in names for one in COMMANDS[name].params for option in one.opts + one.secondary_opts}


def parse(arguments):
    """The command's name and values, or the usage error that the real command line would give."""
    name = arguments[0] if arguments[0] in COMMANDS else " ".join(arguments[:2])
    return name, COMMANDS[name].make_context(name, arguments[len(name.split()) :]).params


def shell_commands(script):
    for line in script.replace("\\\n", " ").splitlines():
        yield from filter(None, (shlex.split(part, comments=True) for part in line.split(" && ")))


def text_of(page):
    return page.read_text(encoding="utf-8")


def prose_of(page):
    return FENCE.sub("", text_of(page))


@pytest.fixture(scope="module")
def samples(eye, tmp_path_factory):
    """The files that an example may assume, beside a copy of each shipped network such as generator.safetensors."""
    folder = tmp_path_factory.mktemp("samples")
    shutil.copytree(shipped("segmenter").parent, folder, dirs_exist_ok=True)
    images = {"eye.png": eye(0), "eye.bmp": eye(0), "other.png": eye(0, 1), "sideways.png": eye(0, 2, gaze=45)}
    images |= {"mask.tif": to_array(visible_iris(sample(0)).float()), "stranger.png": eye(3)}
    frontal, turned = ["path,subject,eye,gaze"], []
    for seed, subject, side in (1, "ann", "L"), (2, "bob", "R"):
        for capture in range(2):
            path = f"eyes/{subject}/{side}/{capture}.png"
            images[path] = images[f"photos/{side}/{subject}_{capture}.png"] = eye(seed, capture)
            frontal.append(f"{path},{subject},{side},0")
        images[f"turned/{subject}.png"] = eye(seed, 2, gaze=30)
        turned.append(f"turned/{subject}.png,{subject},{side},30")
    for name, image in images.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(folder / name)
    video = cv2.VideoWriter(str(folder / "clip.avi"), cv2.VideoWriter.fourcc(*"MJPG"), 25, (640, 480), False)
    for capture in range(2):
        video.write(eye(0, capture))
    video.release()
    tables = {"frontal.csv": frontal, "turned.csv": frontal + turned, "masks.csv": ["path,mask", "eye.png,mask.tif"]}
    for name, rows in tables.items():
        (folder / name).write_text("\n".join(rows))
    return folder


def check_other_program(words):
    """These need a network, GPUs or the real sets, or would start this test again."""
    match words:
        case ["pip", "install", *arguments]:
            extras = tomllib.loads(text_of(ROOT / "pyproject.toml"))["project"]["optional-dependencies"]
            for asked in re.findall(r"\[(.*?)\]", " ".join(arguments)):
                assert set(asked.split(",")) <= set(extras), words
        case ["accelerate", "launch", *arguments]:
            parse(arguments[arguments.index("limbal") + 1 :])
        case ["python", script, *arguments] if script.startswith("benchmarks/"):
            source = text_of(ROOT / script)
            assert all(f'"{word}"' in source for word in arguments if word.startswith("--")), words
        case _:
            assert words == ["pytest"]


@pytest.fixture
def run(limbal_command, tmp_path_factory):
    """Runs one shell command of a page, and gives its output."""

    def run(words):
        if words[0] != "limbal":
            return check_other_program(words)
        name, values = parse(words[1:])
        if name in ONLY_PARSED:
            return None
        added = SHORTENED.get(name, "").split()  # Of an option that is given twice, the last counts.
        if name == "train generator" and not values["folder"]:
            added += ["--eyes", "2"]
        if name.startswith("train"):  # One step learns nothing, so later examples get the shipped weights instead.
            added += ["-o", tmp_path_factory.mktemp("trained") / "weights.safetensors"]
            shutil.copy(shipped(name.split()[1].removeprefix("small-")), values["output"])
        result = limbal_command(*words[1:], *added)
        assert result.status == 0, f"{shlex.join(words)}\n{result.err}"
        return result.out

    return run


@each_page
def test_the_examples_run(page, samples, run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LOKY_MAX_CPU_COUNT", "1")  # Workers would take longer to start than the examples to run.
    if page != README:
        shutil.copytree(samples, tmp_path, dirs_exist_ok=True)
    for name in re.findall(r"[\w-]+\.pkl", text_of(page)):  # The content decides a generator's format, not the name.
        shutil.copy(shipped("generator"), name)
    names = {"__name__": "__main__"}
    for language, code in FENCE.findall(text_of(page)):
        match language:
            case "python":
                exec(compile(code, f"an example in {page.name}", "exec"), names)
            case "sh" | "":
                for words in shell_commands(code):
                    run(words)
            case "console":  # What is printed must begin as shown, up to its first figure.
                for line, shown in re.findall(r"^\$ (.*)\n([^\d$\n]*)", code, re.MULTILINE):
                    assert run(shlex.split(line)).startswith(shown)
            case "bash":  # a script for a cluster
                subprocess.run(["bash", "-n"], input=code, text=True, check=True)
                for line in re.findall(r"^limbal (.*)", code, re.MULTILINE):
                    parse(shlex.split(line))
            case _:
                assert language in ("csv", "json", "text")


def test_the_script_of_the_readmes_picture_draws_it(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples/edit_sheet.py"))
    with Image.open("edits.png") as drawn, Image.open(ROOT / "docs/edits.png") as kept:
        assert drawn.size == kept.size


@pytest.mark.parametrize("page", [*PAGES, ROOT / "CHANGELOG.md"], ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose_of(page)):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", prose_of(target), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings], path


def test_the_readme_links_to_every_page():
    assert [page.name for page in PAGES[1:] if f"(docs/{page.name})" not in text_of(README)] == []


@each_page
def test_the_names_commands_and_files_in_the_prose_exist(page):
    for text in re.findall(r"`([^`]+)`", prose_of(page)):
        options = set(re.findall(r"(?<!\S)--[\w-]+", text)) - FOREIGN_OPTIONS
        if name := re.match(r"limbal(\.\w+)+", text):
            pkgutil.resolve_name(name[0])
        elif words := re.match(r"limbal((?: [a-z][a-z-]*\b(?![./])){1,2})", text):
            meant = [name for name in COMMANDS if f" {name} ".startswith(f"{words[1]} ")]
            assert meant and options <= options_of(meant), text
        elif text.startswith("--") and page.name != "benchmarks.md":  # which gives its scripts' options
            assert options <= options_of(COMMANDS), text
        elif re.match(r"(src|tests|examples|benchmarks)/", text):
            assert (ROOT / text.split()[0]).exists(), text


@pytest.mark.parametrize("name", COMMANDS)
def test_a_commands_help_has_an_example_that_parses(name, limbal_command):
    (example,) = re.findall(r"Example: limbal (.*)", COMMANDS[name].help)
    assert parse(shlex.split(example))[0] == name
    assert "Example: limbal" in limbal_command(*name.split(), "--help").out


@pytest.mark.parametrize("group", [[], ["gallery"], ["study"], ["train"]])
def test_no_summary_of_a_command_is_cut_short(group, limbal_command, monkeypatch):
    monkeypatch.setenv("COLUMNS", "80")
    assert "..." not in limbal_command(*group, "--help").out.split("Commands:")[1]


@pytest.mark.parametrize("wrong", ["--pupil 5", "--decoder paint", "--max-steps 0", "another.png"])
def test_parsing_refuses_a_wrong_example(wrong):
    example = "edit eye.png -o out.png"
    parse(example.split())
    with pytest.raises(Exception) as error:
        parse(f"{example} {wrong}".split())
    assert error.value.exit_code == 2


def test_the_api_page_names_every_export():
    named = set(re.findall(r"`(\w+)[`(]", prose_of(ROOT / "docs/api.md")))
    assert set(limbal.__all__) - named == set()


def test_each_shipped_network_has_a_card_with_its_command():
    cards = prose_of(ROOT / "docs/models.md") + text_of(ROOT / "docs/stylegan.md")
    kinds = [re.sub(r"-\d+$", "", path.stem) for path in shipped("segmenter").parent.glob("*.safetensors")]
    assert kinds and [kind for kind in kinds if not re.search(f"limbal train (small-)?{kind} ", cards)] == []
