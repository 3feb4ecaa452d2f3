"""Checks `tvla import` and `tvla export` against the lerobot package itself.

save FOLDER      LeRobot saves a full-size pi0.5 with random weights, and its actions in float32 and bf16 (17 GB of
                 memory and of disk)
import FOLDER    tvla imports and replays that (14 GB more of disk); prints the errors and the import's peak memory
export BUNDLE OBSERVATIONS
                 tvla exports a bundle; LeRobot loads it strictly; prints how far their actions are apart
"""

import argparse
import os
import subprocess
import tempfile
import time
from pathlib import Path

import lerobot_peer as peer
import torch
from lerobot.configs import PreTrainedConfig
from lerobot.policies.factory import make_pre_post_processors
from lerobot.policies.pi05.modeling_pi05 import PI05Policy
from lerobot.policies.pi05.processor_pi05 import make_pi05_pre_post_processors
from safetensors.torch import load_file, save_file
from sentencepiece import sentencepiece_model_pb2 as sentencepiece

CAMERAS = {"observation.images.front": (480, 640), "observation.images.wrist": (240, 320)}
WIDTH = 7
CHUNK = 10


def write_tokenizer(path: Path, vocabulary: int) -> None:
    """The tests' tokenizer, filled up to PaliGemma's size with pieces that no text produces."""
    model = sentencepiece.ModelProto.FromString(peer.TOKENIZER.read_bytes())
    for index in range(len(model.pieces), vocabulary):
        model.pieces.add(piece=f"<unused{index}>", type=sentencepiece.ModelProto.SentencePiece.UNUSED)
    path.write_bytes(model.SerializeToString())


def save(folder: Path) -> None:
    torch.manual_seed(0)
    config = peer.make_config(CAMERAS, WIDTH, CHUNK)
    policy = peer.random_policy(config, peer.Sizes())
    bounds = {"q01": -1 - torch.rand(WIDTH), "q99": 1 + torch.rand(WIDTH)}
    with peer.local_tokenizer():
        processors = make_pi05_pre_post_processors(config, {"observation.state": bounds, "action": bounds})
    for part in (policy, *processors):
        part.save_pretrained(folder / "checkpoint")
    write_tokenizer(folder / "tokenizer.model", peer.Sizes().vocabulary)

    calls = {f"images.{name}": torch.randint(256, (1, *size, 3), dtype=torch.uint8) for name, size in CAMERAS.items()}
    calls |= {"state": torch.randn(1, WIDTH), "noise": torch.randn(1, CHUNK, config.max_action_dim)}
    observations = folder / "observations.safetensors"
    save_file(calls, observations, {"task": "put the red cube in the bowl"})
    actions = {"fp32": peer.replay(policy, processors, observations)}
    network = policy.model.paligemma_with_expert
    network.paligemma.lm_head = network.gemma_expert.lm_head = None  # unused, and converting them takes memory
    network.to_bfloat16_for_selected_params(torch.bfloat16)
    actions["bf16"] = peer.replay(policy, processors, observations)
    save_file(actions, folder / "actions.safetensors")


def replay(program: Path, bundle: Path, observations: Path, precision: str) -> torch.Tensor:
    with tempfile.TemporaryDirectory() as scratch:
        out = Path(scratch) / "actions.safetensors"
        peer.tvla(program, "replay", bundle, observations, "--out", out, "--precision", precision)
        return load_file(out)["actions"].clone()


def print_errors(results: dict[str, torch.Tensor], truth: torch.Tensor) -> None:
    print(f"Against LeRobot in float32, whose actions reach {truth.abs().max():.2f}:\n")
    print("| Program | Largest error | Relative RMS error |\n|---|---|---|")
    for name, actions in results.items():
        error = actions - truth
        print(f"| {name} | {error.abs().max():.1e} | {error.norm() / truth.norm():.1e} |")


def check_import(program: Path, folder: Path, precisions: list[str]) -> None:
    bundle = folder / "bundle"
    command = [program, "import", folder / "checkpoint", "--tokenizer", folder / "tokenizer.model", "--out", bundle]
    start = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(list(map(str, command))).pid, 0)
    if status != 0:
        raise RuntimeError("the import failed")
    size = (folder / "checkpoint/model.safetensors").stat().st_size
    print(
        f"Imported {size / 1e9:.1f} GB in {time.perf_counter() - start:.0f} s and {usage.ru_maxrss * 1024 / 1e9:.2f} GB"
    )

    rival = load_file(folder / "actions.safetensors")
    results = {"LeRobot, bf16": rival["bf16"]}
    for precision in precisions:
        results[f"tvla, {precision}"] = replay(program, bundle, folder / "observations.safetensors", precision)
    print_errors(results, rival["fp32"])


def sizes_of(program: Path, bundle: Path) -> peer.Sizes:
    model = peer.tvla(program, "inspect", bundle)["model"]
    vision, language, expert = model["vision"], model["language"], model["expert"]
    return peer.Sizes(
        (vision["width"], vision["depth"], vision["mlp"]),
        (language["width"], language["depth"], language["mlp"]),
        (expert["width"], language["depth"], expert["mlp"]),
        language["head_dim"],
        language["vocabulary"],
    )


def check_export(program: Path, bundle: Path, observations: Path) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch) / "checkpoint"
        frames = next(value for name, value in load_file(observations).items() if name.startswith("images."))
        sizes = ("--any-size", "--frame-size", frames.shape[2], frames.shape[1])
        exported = peer.tvla(program, "export", bundle, "--format", "lerobot", "--out", folder, *sizes)
        config = PreTrainedConfig.from_pretrained(folder)
        with peer.sized(sizes_of(program, bundle)):
            policy = PI05Policy(config).eval()
        # `from_pretrained` only warns when loading fails.
        policy.load_state_dict(load_file(folder / "model.safetensors"), strict=True)
        with peer.local_tokenizer(folder / "tokenizer.model"):
            processors = make_pre_post_processors(config, pretrained_path=str(folder))
        truth = peer.replay(policy, processors, observations, exported["cameras"])
    print_errors({"tvla, fp32": replay(program, bundle, observations, "fp32")}, truth)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("stage", choices=["save", "import", "export"])
    parser.add_argument("paths", type=Path, nargs="+")
    parser.add_argument("--precisions", nargs="*", default=["fp32", "bf16"], help="tvla's, after an import")
    parser.add_argument("--tvla", type=Path, default=peer.PROGRAM)
    arguments = parser.parse_args()
    if arguments.stage == "save":
        save(arguments.paths[0])
    elif arguments.stage == "import":
        check_import(arguments.tvla, arguments.paths[0], arguments.precisions)
    else:
        check_export(arguments.tvla, *arguments.paths)


if __name__ == "__main__":
    main()
