"""Writes a dataset with the `lerobot` package, and what that package reads back, for lerobot_package_test.cpp.

With lerobot 0.3 the dataset is v2.1, and from 0.4 on it is v3.0. `--existing` only reads a dataset, such as tvla's.
"""

import argparse
from pathlib import Path

import lerobot
import numpy as np
import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from safetensors.torch import save_file


def picture(number, height, width):
    y, x = np.mgrid[:height, :width]
    image = np.stack([255 * x // width, 255 * y // height, np.full_like(x, 40 * number % 256)], -1).astype(np.uint8)
    image[height // 4 : height // 2, 5 * number % width :][:, :8] = (255, 0, 0)
    return image


def write(root, lengths, height, width):
    axes = ["height", "width", "channels"]
    features = {
        "observation.state": {"dtype": "float32", "shape": (3,), "names": ["a", "b", "c"]},
        "action": {"dtype": "float32", "shape": (2,), "names": None},
        "observation.images.video": {"dtype": "video", "shape": (height, width, 3), "names": axes},
        "observation.images.still": {"dtype": "image", "shape": (8, 12, 3), "names": axes},
    }
    dataset = LeRobotDataset.create("local/case", fps=30, features=features, root=root)
    random = np.random.default_rng(0)
    for episode, length in enumerate(lengths):
        for step in range(length):
            number = sum(lengths[:episode]) + step
            task = "öffne die Tür" if step > 1 and episode == 1 else f"task {episode % 2}"
            frame = {
                "observation.state": random.normal(size=3).astype(np.float32),
                "action": random.normal(size=2).astype(np.float32),
                "observation.images.video": picture(number, height, width),
                "observation.images.still": picture(number, 8, 12),
            }
            if lerobot.__version__.startswith("0.3"):
                dataset.add_frame(frame, task=task)
            else:
                dataset.add_frame(frame | {"task": task})
        dataset.save_episode()
    if hasattr(dataset, "finalize"):
        dataset.finalize()


def read(root, out):
    dataset = LeRobotDataset("local/case", root=root)
    rows = [dataset[index] for index in range(len(dataset))]
    arrays = {key: torch.stack([row[key] for row in rows]).float() for key in ("observation.state", "action")}
    for key in dataset.meta.camera_keys:
        arrays[key] = torch.stack([(row[key] * 255).round().byte().permute(1, 2, 0) for row in rows])
    save_file(arrays, out, {"tasks": "".join(row["task"] + "\n" for row in rows)})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, help="gets `dataset` and `expected.safetensors`")
    parser.add_argument("--lengths", type=int, nargs="+", default=[3, 4, 2])
    parser.add_argument("--size", type=int, nargs=2, default=[64, 64], metavar=("HEIGHT", "WIDTH"))
    parser.add_argument("--existing", action="store_true")
    arguments = parser.parse_args()
    if not arguments.existing:
        write(arguments.case / "dataset", arguments.lengths, *arguments.size)
    read(arguments.case / "dataset", arguments.case / "expected.safetensors")
