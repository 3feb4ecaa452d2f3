"""Times `tvla bench load` beside LeRobot's DataLoader, on one LeRobot v3.0 dataset and the same cores.

A sample is one frame of every camera, the state and 50 actions. tvla also fits the frames to 224 x 224, normalises and
tokenises, which LeRobot leaves to its policy. Needs `pip install "lerobot[dataset]==0.6.1"`, and FFmpeg for torchcodec.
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


def time_lerobot(root: Path, backend: str, workers: int, seconds: float) -> float:
    fps = json.loads((root / "meta/info.json").read_text())["fps"]
    chunk = {"action": [step / fps for step in range(HORIZON)]}
    dataset = LeRobotDataset("local/bench", root, delta_timestamps=chunk, video_backend=backend, return_uint8=True)
    sampler = RandomSampler(dataset, replacement=True, num_samples=10**9)
    batches = iter(DataLoader(dataset, BATCH, sampler=sampler, num_workers=workers))
    for _ in range(2 * workers + 1):  # the workers start, and open their decoders
        next(batches)
    start, samples = time.perf_counter(), 0
    while (elapsed := time.perf_counter() - start) < seconds:
        samples += len(next(batches)["index"])
    return samples / elapsed


def time_tvla(root: Path, seconds: float) -> float:
    with tempfile.TemporaryDirectory() as folder:
        job = {
            "extends": "models/base",
            "output": folder,
            "dataset": {"path": str(root.resolve())},
            "model": {"horizon": HORIZON},
            "train": {"batch": BATCH, "augment": False},
        }
        file = Path(folder) / "job.yaml"
        file.write_text(json.dumps(job))
        command = [str(PROGRAM), "bench", "load", str(file), "--seconds", str(seconds), "--json"]
        return float(json.loads(subprocess.check_output(command))["samples_per_s"])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset", type=Path)
    parser.add_argument("--seconds", type=float, default=5)
    arguments = parser.parse_args()
    cores = len(os.sched_getaffinity(0))
    time_lerobot(arguments.dataset, "torchcodec", cores, 1)  # the first run is slow while its libraries load
    peers = {
        f"{backend}, {workers} workers": time_lerobot(arguments.dataset, backend, workers, arguments.seconds)
        for backend, workers in [("torchcodec", cores), ("torchcodec", 2 * cores), ("pyav", cores)]
    }
    ours = time_tvla(arguments.dataset, arguments.seconds)
    print(json.dumps({"lerobot_samples_per_s": peers, "tvla_samples_per_s": ours, "ratio": ours / max(peers.values())}))


if __name__ == "__main__":
    main()
