"""Templates and galleries record their pipeline, choose it again, and refuse another."""

import shutil
from functools import partial

import pytest

import limbal
from limbal import FileError, Gallery, LimbalError, Recogniser, Segmenter, Template
from limbal.io.manifests import Entry
from limbal.io.weights import load_weights, save_weights, shipped
from limbal.jobs.journal import settings_in
from limbal.recognition import generations
from limbal.recognition.matchers import GaborMatcher, matcher_named
from limbal.recognition.unwrapping import circular, elliptical, unwrapper_name


def own(image, seen, times=1):
    return [seen.strip] * times


def retrained(kind, path):
    """Weights that work as the shipped ones do, under another digest."""
    tensors, settings = load_weights(shipped(kind), kind)
    save_weights(path, tensors, kind, settings=settings | {"retrained": True})
    return path


@pytest.fixture(autouse=True)
def images(eye, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, image in {"a.png": eye(0), "b.png": eye(0, 1, gaze=25)}.items():
        limbal.write_image(name, image, note="")


@pytest.fixture
def run(limbal_command):
    return lambda line: limbal_command(*line.split())


def distance(result):
    (record,) = result.records
    return record.get("candidates", [record])[0]["distance"]


def assert_refused(result, file, *words):
    (line,) = result.err.splitlines()
    assert result.status == 1 and line.startswith(f"limbal: {file}: ") and "distance" not in result.out
    assert [word for word in words if word not in line] == []


@pytest.mark.parametrize("options", ["--matcher gabor", "--unwrap circular", "--matcher gabor --unwrap pix2pix"])
def test_what_is_stored_chooses_its_stages(run, options):
    expected = pytest.approx(distance(run(f"compare a.png b.png {options} --json")), abs=1e-5)
    assert distance(run("compare a.png b.png --json")) != expected
    run(f"template a.png -o a {options}")
    run(f"enroll by-image a.png --subject ann {options}")
    run("enroll by-template a --subject ann")
    for line in ("compare a b.png", "compare b.png a", "identify by-image b.png", "identify by-template b.png"):
        for given in ("", " ".join(options.split()[:2])):
            assert distance(run(f"{line} {given} --json")) == expected
    assert run("enroll by-image b.png --subject bob").status == 0
    assert Gallery("by-image").recogniser.pipeline == Template.load("a").pipeline


@pytest.mark.parametrize(
    ("option", "made", "given"),
    [("--matcher", "gabor", "learned"), ("--unwrap", "circular", "elliptical"), ("--segmenter", None, "tuned")],
)
def test_a_stage_that_is_given_and_differs_is_refused(run, option, made, given):
    names = (made, given) if made else (Segmenter().digest, Segmenter(retrained("segmenter", "tuned")).digest)
    options = f"{option} {made}" if made else ""
    run(f"template a.png -o a {options}")
    run(f"enroll g a.png --subject ann {options}")
    lines = "compare a b.png", "compare b.png a", "compare a a", "identify g b.png", "enroll g b.png --subject bob"
    for line, file in zip(lines, "aaagg", strict=True):
        assert_refused(run(f"{line} {option} {given}"), file, *names, f"leave out {option}")
    assert len(Gallery("g")) == 1


@pytest.mark.parametrize(
    ("option", "kind"), [("--matcher", "matcher"), ("--segmenter", "segmenter"), ("--unwrap", "frontalizer")]
)
def test_a_users_weights_have_to_be_passed(run, option, kind):
    retrained(kind, "mine")
    run(f"template a.png -o a {option} mine")
    assert_refused(run("enroll g a --subject ann"), "a", f"{option} FILE")
    assert run(f"enroll g a --subject ann {option} mine").status == 0
    for line, file in ("compare a b.png", "a"), ("identify g b.png", "g"):
        assert_refused(run(line), file, f"{option} FILE")
        assert run(f"{line} {option} mine --json").records[0]["match"]


def test_a_users_function_has_to_be_passed_to_encode_an_image(eye):
    mine = Recogniser(unwrap=own)
    first, second = mine.template(eye()), mine.template(eye(0, 1))
    Gallery("g", mine, create=True).enroll(first, "ann")
    assert mine.compare(first, eye(0, 1)) == limbal.compare(first, second)
    assert Gallery("g", Recogniser(unwrap=own)).identify(eye(0, 1)).match
    advice = r"unwrapper own\(\) cannot be used with adaptive; pass own from Python, as Recogniser\(unwrap="
    with pytest.raises(LimbalError, match=advice):
        limbal.compare(first, eye())
    with pytest.raises(FileError, match=f"^g: .*{advice}"):
        Gallery("g")


def test_a_users_function_is_never_taken_for_a_built_in_one():
    namesake = lambda image, seen: []  # noqa: E731
    namesake.__qualname__ = "circular"
    assert [unwrapper_name(one) for one in (circular, namesake, partial(own, times=2))] == [
        "circular",
        "circular()",
        "own()",
    ]


def test_two_templates_must_agree_in_each_stage_that_both_know(run):
    run("template a.png -o a --unwrap circular")
    run("template a.png -o b --unwrap elliptical")
    assert_refused(run("compare a b"), "b", "circular", "elliptical", "image")
    known = Template.load("b")
    Template(known.settings, known.features).save("unknown")
    assert run("compare a unknown").out.startswith("match")


def test_a_gallery_refuses_a_template_of_another_pipeline(run):
    run("enroll g a.png --subject ann --unwrap circular")
    run("template b.png -o b")
    for line in ("identify g b", "enroll g b --subject bob"):
        assert_refused(run(line), "b", "circular", "adaptive", "pass the image")


def test_the_default_matcher_leaves_what_is_stored_alone(eye):
    made = Recogniser(GaborMatcher()).template(eye())
    old = Template(made.settings, made.features)
    Gallery("g", Recogniser(GaborMatcher()), create=True).enroll(old, "ann")
    assert limbal.compare(old, eye(0, 1)).match and Recogniser(unwrap=elliptical).compare(eye(0, 1), old).match
    gallery = Gallery("g")
    assert gallery.identify(eye(0, 1)).match
    with pytest.raises(LimbalError, match=r"learned-2-.* gabor-1; pass the image .*gallery.recogniser.template"):
        gallery.enroll(limbal.template(eye(1)), "bob")
    assert gallery.enroll(gallery.recogniser.template(eye(1)), "bob")


def test_only_a_new_and_empty_gallery_takes_the_stages_of_a_template(eye, tmp_path):
    round_one, oval = (Recogniser(unwrap=unwrap).template(eye()) for unwrap in (circular, elliptical))
    oval.save("oval")
    new, from_files, other = Gallery("new", create=True), Gallery("from files", create=True), Gallery("new")
    Gallery("empty", create=True)
    new.enroll(round_one, "ann")
    list(from_files.enroll_files([Entry(tmp_path / name, name, "ann", "") for name in ("b.png", "oval")]))
    assert Gallery("new").recogniser.unwrap is circular
    assert Gallery("from files").recogniser.unwrap is elliptical and len(from_files) == 2
    for gallery in (new, Gallery("empty", create=True)):
        with pytest.raises(LimbalError, match="elliptical cannot be used with a gallery"):
            gallery.enroll(oval, "bob")
    with pytest.raises(FileError, match="has changed since it was opened"):
        other.enroll(eye(), "bob")


@pytest.mark.parametrize(
    ("kind", "option"), [("matcher", "--matcher learned"), ("segmenter", ""), ("frontalizer", "--unwrap pix2pix")]
)
def test_an_earlier_generation_of_shipped_weights_is_found(run, tmp_path, monkeypatch, kind, option):
    folder = tmp_path / "weights"
    folder.mkdir()
    shutil.copy(shipped(kind), folder / f"{kind}.safetensors")
    earlier = retrained(kind, folder / f"{kind}-1.safetensors")
    monkeypatch.setattr(generations, "shipped", lambda kind: folder / f"{kind}.safetensors")
    flag = option.partition(" ")[0] or "--segmenter"
    run(f"template a.png -o old {flag} {earlier}")
    run(f"enroll g a.png --subject ann {flag} {earlier}")
    run(f"template a.png -o new {option}")
    assert Template.load("old").pipeline != Template.load("new").pipeline
    for given in ("", option):
        for line in ("compare old b.png", "identify g b.png", "identify g old"):
            assert run(f"{line} {given} --json").records[0]["match"]
    assert_refused(run(f"compare new b.png {flag} {earlier}"), "new", f"leave out {flag}")


def test_generate_encodes_as_the_gallery_to_avoid_does(run, eye):
    Gallery("g", Recogniser(matcher_named("gabor"), unwrap=circular), create=True).enroll(eye(0), "ann")
    assert run("generate -o set --identities 1 --samples 1 --no-gate --workers 1 --avoid g").status == 0
    assert (settings_in("set")["matcher"], settings_in("set")["unwrapper"]) == ("gabor-1", "circular")
