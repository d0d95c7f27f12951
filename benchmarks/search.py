"""Loading and searching a large gallery: python benchmarks/search.py [--templates N]

The first image of each real eye is enrolled, at random places among simulated templates. Those are random codes under
real masks. They cost the same to search as real ones, but their bits are independent, so they come less near to a probe
than strangers do: this measures speed and agreement, not the accuracy of a gallery of N people. The probes are other
images of the enrolled eyes. A million templates need 5 GB of disk, in $TMPDIR, and 5 GB of memory.
"""

import argparse
import json
import resource
import tempfile
import time
from pathlib import Path

import numpy as np
from common import SETS, entries
from joblib import cpu_count

from limbal.jobs.parallel import run_each
from limbal.recognition.gallery import Gallery
from limbal.recognition.gallery_file import Label
from limbal.recognition.hamming import FEW_PAIRS, search
from limbal.recognition.matchers import default_matcher, likeliest
from limbal.recognition.recogniser import Recogniser
from limbal.recognition.searching import BLOCK
from limbal.recognition.templates import Template


def real_templates(eyes, probes, random):
    """(label, template) for the first image of up to `eyes` eyes, and for up to `probes` of their other images."""
    images = {}
    for name in SETS:
        for entry in entries(name):
            images.setdefault((f"{name}/{entry.subject}", entry.eye), []).append(entry)
    groups = list(images.items())
    groups = [groups[index] for index in random.permutation(len(groups))[:eyes]]
    others = [(identity, entry) for identity, group in groups for entry in group[1:]]
    enrolled = encoded([(identity, group[0]) for identity, group in groups])
    mated = {label.row()[:2] for label, _ in enrolled}
    others = [others[index] for index in random.permutation(len(others)) if others[index][0] in mated]
    return enrolled, encoded(others[:probes])


def encoded(images):
    templates = run_each(Recogniser().template, [entry.path for _, entry in images])
    return [
        (Label(*identity, entry.key), template)
        for (identity, entry), template in zip(images, templates, strict=True)
        if isinstance(template, Template)
    ]


def rows(real, count, random):
    places = dict(zip(random.choice(count, len(real), replace=False).tolist(), real, strict=True))
    for index in range(count):
        if index in places:
            label, template = places[index]
            features = likeliest(template.features, default_matcher()).tobytes()
        else:
            mask = likeliest(real[index % len(real)][1].features, default_matcher())[1]
            label, features = Label(f"simulated/{index}"), random.bytes(mask.nbytes) + mask.tobytes()
        yield label, random.bytes(32), features


def lost_by_the_cascade(random):
    """Of the headset's mated pairs that would match in a gallery of a million, those that a block's early passes drop.

    The other references are mirror images of the same codes, which come as near to a probe as real strangers do.
    """
    matcher, made = default_matcher(), encoded([((entry.subject, entry.eye), entry) for entry in entries("headset")])
    codes = np.stack([likeliest(template.features, matcher) for _, template in made])
    mirrored = (np.roll(codes[..., ::-1], 5 * turn, axis=2) for turn in range(BLOCK // len(codes)))
    block, lost = np.concatenate([codes, *mirrored])[:BLOCK], []
    for index in random.choice(len(made), 100, replace=False):
        label, probe = made[index]
        mates = [i for i, (other, _) in enumerate(made) if other.row()[:2] == label.row()[:2] and i != index]
        alone, among = matcher.distances(probe.features, codes[mates])[0], matcher.distances(probe.features, block)[0]
        lost += list((among[mates] >= matcher.threshold(10**6))[alone < matcher.threshold(10**6)])
    return f"{sum(lost)} of {len(lost):,}"


def timed(function):
    """The result, the seconds that it took, and the CPU seconds of all threads."""
    wall, cpu = time.perf_counter(), time.process_time()
    return function(), time.perf_counter() - wall, time.process_time() - cpu


def peak_gigabytes():
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 / 1e9  # Linux counts kibibytes.


def measure(path, real, probes, threads):
    recogniser, first = Recogniser(), probes[0][1]
    reference = likeliest(first.features, recogniser.matcher)
    search(reference, reference[None].repeat(FEW_PAIRS + 1, 0))  # so that compiling the loop is not timed
    before = peak_gigabytes()
    gallery, opening, opening_cpu = timed(lambda: Gallery(path, recogniser))
    _, streamed, streamed_cpu = timed(lambda: gallery.identify(first, threads=threads, keep=False))
    streamed_peak = peak_gigabytes()
    _, first_search, first_cpu = timed(lambda: gallery.identify(first, threads=threads))
    searches = [timed(lambda probe=probe: gallery.identify(probe, threads=threads)) for _, probe in probes]
    found, walls, cpus = zip(*searches, strict=True)
    peak = peak_gigabytes()
    hits = [(each.candidates[0].subject, each.candidates[0].eye) for each in found]
    pairs = list(zip(hits, probes, strict=True))
    return {
        "templates": len(gallery),
        "real_templates": len(real),
        "simulated_templates": len(gallery) - len(real),
        "mated_probes": len(probes),
        "threads": threads,
        "file_gb": path.stat().st_size / 1e9,
        "streamed_search_s": opening + streamed,  # what `limbal identify` does for one image: open, read and search
        "streamed_search_cpu_s": opening_cpu + streamed_cpu,
        "streamed_peak_memory_gb": streamed_peak,
        "load_s": opening + first_search - np.median(walls),  # from a file that the system has just cached
        "load_cpu_s": opening_cpu + first_cpu - np.median(cpus),
        "search_median_s": np.median(walls),
        "search_best_s": min(walls),
        "search_cpu_s": np.median(cpus),
        "peak_memory_before_gb": before,
        "peak_memory_gb": peak,
        "top_hit_is_the_mate": np.mean([hit == label.row()[:2] for hit, (label, _) in pairs]),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--templates", type=int, default=1_000_000)
    parser.add_argument("--eyes", type=int, default=1000, help="the most real eyes to enrol")
    parser.add_argument("--probes", type=int, default=100, help="that are timed")
    parser.add_argument("--threads", type=int, default=cpu_count())
    options = parser.parse_args()
    random = np.random.default_rng(0)
    real, probes = real_templates(min(options.eyes, options.templates), options.probes, random)
    print("mates lost by the cascade:", lost_by_the_cascade(random))
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "large.gallery")
        Gallery(path, Recogniser(), create=True).file.add(rows(real, options.templates, random))
        print(json.dumps(measure(path, real, probes, options.threads), indent=2))


if __name__ == "__main__":
    main()
