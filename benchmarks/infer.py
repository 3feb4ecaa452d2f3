"""Times full-size pi0.5 on the CPU in LeRobot and in tvla, one after the other, and prints the ratios.

LeRobot runs at its best: bf16 with autocast, only the real cameras and no prompt padding. Its time also leaves out
resizing, tokenising and normalising, which tvla's includes. Both have random weights. Needs about 10 GB of memory.
"""

import argparse
import gc
import statistics
import time
from pathlib import Path
from typing import Any, NamedTuple

import lerobot_peer as peer
import torch


class Workload(NamedTuple):
    views: int
    prompt_tokens: int
    chunk: int


WORKLOADS = {"A": Workload(2, 20, 10), "B": Workload(3, 200, 50)}


def time_lerobot(model: Any, workload: Workload, repeats: int) -> float:
    """The median of `repeats` calls in ms, after one call to warm up."""
    model.config.chunk_size = workload.chunk
    images = [torch.rand(1, 3, 224, 224) * 2 - 1 for _ in range(workload.views)]
    present = [torch.ones(1, dtype=torch.bool)] * workload.views
    tokens = torch.randint(peer.Sizes().vocabulary, (1, workload.prompt_tokens))
    times = []
    # One autocast region around all calls, so that it casts LeRobot's float32 vision weights only once.
    with torch.autocast("cpu", dtype=torch.bfloat16):
        for _ in range(repeats + 1):
            start = time.perf_counter()
            actions = model.sample_actions(images, present, tokens, torch.ones_like(tokens, dtype=torch.bool))
            times.append(1000 * (time.perf_counter() - start))
            if not actions.isfinite().all():
                raise RuntimeError("LeRobot's actions are not finite, so its time means nothing")
    return statistics.median(times[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--precisions", nargs="*", default=["bf16", "int8"], help="tvla's")
    parser.add_argument("--repeats", type=int, default=3, help="timed calls of each")
    parser.add_argument("--tvla", type=Path, default=peer.PROGRAM)
    arguments = parser.parse_args()

    config = peer.make_config({"observation.images.front": (224, 224)}, width=7, chunk=50, dtype="bfloat16")
    model = peer.random_policy(config, peer.Sizes()).model
    rival = {name: time_lerobot(model, WORKLOADS[name], arguments.repeats) for name in arguments.workloads}
    del model
    gc.collect()

    print(f"{torch.get_num_threads()} threads, torch {torch.__version__}, medians of {arguments.repeats}\n")
    print("| Workload | Program | Time, ms | Speed against LeRobot | Floor, ms | Stages against their floors |")
    print("|---" * 6 + "|")
    for name, rival_ms in rival.items():
        print(f"| {name} | LeRobot, bf16 | {rival_ms:.0f} | 1.00x | | |", flush=True)
        for precision in arguments.precisions:
            options = ["--workload", name, "--precision", precision, "--repeats", arguments.repeats]
            result = peer.tvla(arguments.tvla, "bench", "infer", "--stages", *options)
            ms, floor = result["median_ms"], result["floor_ms"]
            stages = ", ".join(f"{part} {s['ms']:.0f} / {s['floor_ms']:.0f}" for part, s in result["stages"].items())
            print(
                f"| {name} | tvla, {precision} | {ms:.0f} | {rival_ms / ms:.2f}x | {floor:.0f} | {stages} |", flush=True
            )


if __name__ == "__main__":
    main()
