"""Times `tvla bench load` beside LeRobot's DataLoader, on one LeRobot v3.0 dataset and the same cores.

A sample is `--frames` frames of every camera, five apart, the state and 50 actions. tvla also fits the frames to
224 x 224, normalises and tokenises, which LeRobot leaves to its policy. tvla is timed as it runs by default, and
without `train.pairs`, which is LeRobot's order.
Needs `pip install "lerobot[dataset]==0.6.1"`, and FFmpeg for torchcodec.
"""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from lerobot.datasets.lerobot_dataset import LeRobotDataset
from torch.utils.data import DataLoader, RandomSampler

PROGRAM = Path(__file__).resolve().parent.parent / "build/bin/tvla"
BATCH = 16
HORIZON = 50
GAP = 5


def time_lerobot(root: Path, frames: int, backend: str, workers: int, seconds: float) -> float:
    info = json.loads((root / "meta/info.json").read_text())
    times = {"action": [step / info["fps"] for step in range(HORIZON)]}
    if frames > 1:
        past = [GAP * slot / info["fps"] for slot in range(1 - frames, 1)]
        times |= {name: past for name, feature in info["features"].items() if feature["dtype"] == "video"}
    dataset = LeRobotDataset("local/bench", root, delta_timestamps=times, video_backend=backend, return_uint8=True)
    sampler = RandomSampler(dataset, replacement=True, num_samples=10**9)
    batches = iter(DataLoader(dataset, BATCH, sampler=sampler, num_workers=workers))
    for _ in range(2 * workers + 1):  # the workers start, and open their decoders
        next(batches)
    start, samples = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        samples += len(next(batches)["index"])
    return samples / elapsed


def time_tvla(root: Path, frames: int, pairs: bool, seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        job = {
            "extends": "models/base",
            "output": folder,
            "dataset": {"path": str(root.resolve())},
            "model": {"horizon": HORIZON},
            "history": {"kind": "stream", "frames": frames, "gap": GAP, "jitter": 0} if frames > 1 else None,
            "train": {"batch": BATCH, "augment": False, "pairs": pairs},
        }
        file = Path(folder) / "job.yaml"
        file.write_text(json.dumps(job))
        command = [str(PROGRAM), "bench", "load", str(file), "--seconds", str(seconds), "--json"]
        return float(json.loads(subprocess.check_output(command))["samples_per_s"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--seconds", type=float, default=5)
    parser.add_argument("--frames", type=int, default=1)
    arguments = parser.parse_args()
    root, frames, seconds = arguments.dataset, arguments.frames, arguments.seconds
    cores = len(os.sched_getaffinity(0))
    time_lerobot(root, frames, "torchcodec", cores, 1)  # the first run is slow while its libraries load
    peers = {
        f"{backend}, {workers} workers": time_lerobot(root, frames, backend, workers, seconds)
        for backend, workers in [("torchcodec", cores), ("torchcodec", 2 * cores), ("pyav", cores)]
    }
    ours, unpaired = (time_tvla(root, frames, pairs, seconds) for pairs in (True, False))
    result = {"lerobot_samples_per_s": peers, "tvla_samples_per_s": ours, "unpaired_samples_per_s": unpaired}
    print(json.dumps(result | {"ratio": ours / max(peers.values())}))


if __name__ == "__main__":
    main()
