"""CPU time from a slider's request to the studio's answer: python benchmarks/studio.py [IMAGES OF EACH SET]"""

import sys
import time

import numpy as np
import torch
from common import SETS, entries

from limbal.studio.app import create_app

torch.set_num_threads(1)
client, rng = create_app().test_client(), np.random.default_rng(0)
count = int(sys.argv[1]) if len(sys.argv) > 1 else 10


def uploads(name):
    return (client.post("/api/upload", data=entry.path.read_bytes()) for entry in rng.choice(entries(name), count))


def seeds(_):
    return (client.post("/api/generate", json={"decoder": "eye", "seed": seed}) for seed in range(count))


print("| Images | Moves | Reached | Median s | 95th percentile s | Longest s |\n|---|---|---|---|---|---|")
for name, open_all in {"seeds": seeds, **dict.fromkeys(SETS, uploads)}.items():
    times, reached = [], 0
    for source in (answer.json for answer in open_all(name) if answer.status_code == 200):
        client.post("/api/edit", json={"key": source["key"], "targets": {}})  # as the page does on opening
        for slider, (low, high) in source["ranges"].items():
            request = {"key": source["key"], "targets": {slider: int(rng.integers(low, high + 1))}}
            start = time.process_time()
            reached += client.post("/api/edit", json=request).status_code == 200
            times.append(time.process_time() - start)
    spread = " | ".join(f"{seconds:.2f}" for seconds in np.percentile(times, (50, 95, 100)))
    print(f"| {name} | {len(times)} | {reached} | {spread} |")
