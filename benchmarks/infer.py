"""Times full-size pi0.5 in LeRobot and in tvla, one after the other, and prints the ratios.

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


def time_lerobot(model: Any, workload: Workload, repeats: int, device: torch.device) -> float:
    """The median of `repeats` calls in ms, after one call to warm up, or three if the model is compiled."""
    model.config.chunk_size = workload.chunk
    images = [torch.rand(1, 3, 224, 224, device=device) * 2 - 1 for _ in range(workload.views)]
    present = [torch.ones(1, dtype=torch.bool, device=device)] * workload.views
    tokens = torch.randint(peer.GOLDEN_SIZES.vocabulary, (1, workload.prompt_tokens), device=device)
    warm_up = 3 if model.config.compile_model else 1  # compiling, then recording CUDA graphs
    times = []
    # One autocast region around all calls, so that it casts LeRobot's float32 vision weights only once.
    with torch.autocast(device.type, dtype=torch.bfloat16):
        for _ in range(warm_up + repeats):
            start = time.perf_counter()
            actions = model.sample_actions(images, present, tokens, torch.ones_like(tokens, dtype=torch.bool)).cpu()
            times.append(1000 * (time.perf_counter() - start))
            if not actions.isfinite().all():
                raise RuntimeError("LeRobot's actions are not finite, so its time means nothing")
    return statistics.median(times[warm_up:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--precisions", nargs="*", default=["bf16", "int8"], help="tvla's")
    parser.add_argument("--repeats", type=int, default=3, help="timed calls of each")
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--compile", action="store_true", help="run LeRobot under torch.compile")
    parser.add_argument("--tiny", action="store_true", help="shrink LeRobot's model, only to try this script")
    parser.add_argument("--tvla", type=Path, default=peer.PROGRAM)
    arguments = parser.parse_args()

    # LeRobot's default mode, max-autotune, takes longer to compile than the GPU check may last.
    settings = {"dtype": "bfloat16", "compile_model": arguments.compile, "compile_mode": "reduce-overhead"}
    config = peer.make_config({"observation.images.front": (224, 224)}, width=7, chunk=50, **settings)
    model = peer.random_policy(config, peer.GOLDEN_SIZES if arguments.tiny else peer.Sizes()).model.to(arguments.device)
    rival = {
        name: time_lerobot(model, WORKLOADS[name], arguments.repeats, arguments.device) for name in arguments.workloads
    }
    del model
    gc.collect()

    print(f"{torch.get_num_threads()} threads, torch {torch.__version__}, medians of {arguments.repeats}\n")
    print("| Workload | Program | Time, ms | Speed against LeRobot | Floor, ms | Stages against their floors |")
    print("|---" * 6 + "|")
    for name, rival_ms in rival.items():
        print(f"| {name} | LeRobot, bf16 | {rival_ms:.1f} | 1.00x | | |", flush=True)
        for precision in arguments.precisions:
            options = ["--workload", name, "--precision", precision, "--repeats", arguments.repeats]
            result = peer.tvla(arguments.tvla, "bench", "infer", "--stages", "--device", arguments.device, *options)
            ms, floor = result["median_ms"], result["floor_ms"]
            stages = ", ".join(f"{part} {s['ms']:.0f} / {s['floor_ms']:.0f}" for part, s in result["stages"].items())
            print(
                f"| {name} | tvla, {precision} | {ms:.0f} | {rival_ms / ms:.2f}x | {floor:.0f} | {stages} |", flush=True
            )


if __name__ == "__main__":
    main()
