"""Times `tvla bench train` beside LeRobot's training step, on the CPU, with a model of one size.

Both take whole steps (forward, backward, clipping, AdamW) on two cameras, a 20-token prompt and a chunk of 10, with no
average of the weights. LeRobot is timed in each precision that it has, with the prompt padded to 200 as it is by
default, and with no padding. Needs what lerobot_peer.py does.
"""

import argparse
import statistics
import time
from pathlib import Path

import lerobot_peer as peer
import torch
import yaml  # type: ignore[import-untyped]

CAMERAS = {"observation.images.front": (224, 224), "observation.images.wrist": (224, 224)}
PROMPT = 20
CHUNK = 10
WIDTH = 7
PEER_VISION_HEADS = 16


def sizes_of(model: str) -> peer.Sizes:
    sizes = yaml.safe_load((peer.ROOT / f"configs/models/{model}.yaml").read_text())["model"]
    vision, language, expert = sizes["vision"], sizes["language"], sizes["expert"]
    return peer.Sizes(
        (vision["width"], vision["depth"], vision["mlp"]),
        (language["width"], language["depth"], language["mlp"]),
        (expert["width"], language["depth"], expert["mlp"]),
        language["head_dim"],
    )


def time_lerobot(sizes: peer.Sizes, dtype: str, autocast: bool, padded: int, batch: int, steps: int) -> float:
    """Samples a second."""
    config = peer.make_config(CAMERAS, WIDTH, CHUNK, dtype=dtype)
    policy = peer.random_policy(config, sizes).train()
    optimizer = config.get_optimizer_preset().build(policy.get_optim_params())
    samples = {name: torch.rand(batch, 3, *size) for name, size in CAMERAS.items()} | {
        "observation.language.tokens": torch.randint(sizes.vocabulary, (batch, padded)),
        "observation.language.attention_mask": (torch.arange(padded) < PROMPT).expand(batch, -1),
        "action": torch.randn(batch, CHUNK, WIDTH),
    }
    seconds = []
    for _ in range(steps + 1):
        start = time.perf_counter()
        with torch.autocast("cpu", torch.bfloat16, enabled=autocast):
            loss, _ = policy.forward(samples)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(policy.parameters(), config.optimizer_grad_clip_norm)
        optimizer.step()
        optimizer.zero_grad()
        seconds.append(time.perf_counter() - start)
    return batch / statistics.median(seconds[1:])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="base")
    parser.add_argument("--batch", type=int, default=4)
    parser.add_argument("--steps", type=int, default=3)
    parser.add_argument("--quick", action="store_true", help="time LeRobot with bf16 weights and autocast only")
    parser.add_argument("--program", type=Path, default=peer.PROGRAM)
    arguments = parser.parse_args()

    settings = [f"train.batch={arguments.batch}", "train.ema=0", f"model.vision.heads={PEER_VISION_HEADS}"]
    command = ["bench", "train", "--model", arguments.model, "--steps", arguments.steps]
    ours = peer.tvla(arguments.program, *command, *(f"--set={each}" for each in settings))["samples_per_s"]
    print(f"| Program | Samples/s | tvla's speed-up |\n|---|---|---|\n| tvla | {ours:.2f} | |")
    rivals = [("bfloat16", True, PROMPT), ("bfloat16", True, 200)]
    if not arguments.quick:
        rivals += [("float32", True, PROMPT), ("bfloat16", False, PROMPT), ("float32", False, 200)]
    for dtype, autocast, padded in rivals:
        rate = time_lerobot(sizes_of(arguments.model), dtype, autocast, padded, arguments.batch, arguments.steps)
        name = f"LeRobot, {dtype} weights, {'autocast' if autocast else 'no autocast'}, {padded} prompt slots"
        print(f"| {name} | {rate:.2f} | {ours / rate:.1f}x |", flush=True)


if __name__ == "__main__":
    main()
