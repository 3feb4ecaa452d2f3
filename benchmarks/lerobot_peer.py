"""LeRobot's pi0.5 as a peer: built at any size with random weights, and run with no downloads.

Needs `pip install "lerobot[pi]==0.7.1" protobuf`.
"""

import json
import shutil
import subprocess
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from lerobot.configs import FeatureType, PolicyFeature
from lerobot.policies.pi05 import modeling_pi05
from lerobot.policies.pi05.configuration_pi05 import PI05Config
from lerobot.processor import tokenizer_processor
from safetensors import safe_open
from transformers import GemmaTokenizer
from transformers.initialization import no_init_weights

ROOT = Path(__file__).resolve().parent.parent
TOKENIZER = ROOT / "tests/golden/tokenizer.model"
PROGRAM = ROOT / "build/bin/tvla"


@dataclass(frozen=True)
class Sizes:
    """Each triple is width, depth and MLP width. The defaults are the released model's."""

    vision: tuple[int, int, int] = (1152, 27, 4304)
    language: tuple[int, int, int] = (2048, 18, 16384)
    expert: tuple[int, int, int] = (1024, 18, 4096)
    head_dim: int = 256
    vocabulary: int = 257152


GOLDEN_SIZES = Sizes((64, 2, 72), (40, 3, 56), (24, 3, 48), head_dim=8, vocabulary=400)


@contextmanager
def sized(sizes: Sizes) -> Iterator[None]:
    """Inside, LeRobot builds models of these sizes, which it otherwise hard-codes, and leaves them uninitialised."""
    build_prefix = modeling_pi05.PaliGemmaForConditionalGenerationWithPiGemma
    build_expert = modeling_pi05.PiGemmaForCausalLM

    def gemma(variant: str) -> Any:
        stack = sizes.language if variant == "gemma_2b" else sizes.expert
        return modeling_pi05.GemmaConfig(*stack, num_heads=8, num_kv_heads=1, head_dim=sizes.head_dim)

    def prefix(config: Any) -> Any:
        vision = config.vision_config
        vision.hidden_size, vision.num_hidden_layers, vision.intermediate_size = sizes.vision
        vision.projection_dim = sizes.language[0]
        config.text_config.vocab_size = sizes.vocabulary
        return build_prefix(config=config)

    def expert(config: Any) -> Any:
        config.vocab_size = sizes.vocabulary
        return build_expert(config=config)

    builders: dict[str, Any] = {
        "get_gemma_config": gemma,
        "PaliGemmaForConditionalGenerationWithPiGemma": prefix,
        "PiGemmaForCausalLM": expert,
    }
    with mock.patch.multiple(modeling_pi05, **builders), no_init_weights():
        yield


@contextmanager
def local_tokenizer(model: Path = TOKENIZER) -> Iterator[None]:
    """Inside, LeRobot's processors get this tokenizer in place of PaliGemma's gated one."""
    with tempfile.TemporaryDirectory() as folder:
        shutil.copy(model, folder)
        tokenizer = GemmaTokenizer.from_pretrained(folder, add_bos_token=True)
    with mock.patch.object(tokenizer_processor.AutoTokenizer, "from_pretrained", return_value=tokenizer):
        yield


def make_config(cameras: dict[str, tuple[int, int]], width: int, chunk: int, **settings: Any) -> PI05Config:
    """`cameras` gives each one's height and width; `width` is that of the state and of the actions."""
    inputs = {name: PolicyFeature(FeatureType.VISUAL, (3, *size)) for name, size in cameras.items()}
    inputs["observation.state"] = PolicyFeature(FeatureType.STATE, (width,))
    outputs = {"action": PolicyFeature(FeatureType.ACTION, (width,))}
    settings["dtype"] = getattr(torch, settings.get("dtype", "float32"))
    return PI05Config(
        input_features=inputs, output_features=outputs, chunk_size=chunk, n_action_steps=chunk, device="cpu", **settings
    )


@torch.no_grad()
def randomise(module: torch.nn.Module) -> None:
    """Fills every parameter that the model uses, at a scale that keeps activations near 1 and far from denormals.

    Drawing billions of normal numbers takes a minute, so stretches of one pool are copied from random offsets.
    """
    stretch = 1_000_003
    pool = torch.randn(8 * stretch)
    for name, parameter in module.named_parameters():
        if "lm_head" in name:
            continue
        scale = parameter[0].numel() ** -0.5 if parameter.dim() > 1 else 0.1
        is_gain = "vision_tower" in name and "norm" in name and name.endswith("weight")
        for piece in parameter.view(-1).split(stretch):
            start = int(torch.randint(len(pool) - stretch, ()))
            piece.copy_(pool[start : start + len(piece)] * scale)
        if is_gain:
            parameter += 1


def random_policy(config: PI05Config, sizes: Sizes) -> Any:
    with sized(sizes):
        policy = modeling_pi05.PI05Policy(config).eval()
    randomise(policy)
    return policy


def replay(
    policy: Any, processors: tuple[Any, Any], observations: Path, renames: dict[str, str] | None = None
) -> torch.Tensor:
    """LeRobot's actions for a file of recorded calls, in the format that `tvla replay` reads."""
    before, after = processors
    with safe_open(observations, "pt") as file:
        tensors = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        task = file.metadata()["task"]
    chunks = []
    for call, noise in enumerate(tensors["noise"]):
        batch = {"observation.state": tensors["state"][call], "task": task}
        for name, frames in tensors.items():
            if name.startswith("images."):
                camera = name.removeprefix("images.")
                batch[(renames or {}).get(camera, camera)] = frames[call].permute(2, 0, 1) / 255
        chunks.append(after(policy.predict_action_chunk(before(batch), noise=noise[None]).float()))
    return torch.cat(chunks)


def tvla(program: Path, *arguments: object) -> Any:
    """Runs a subcommand and returns its result."""
    command = [str(program), *map(str, arguments), "--json"]
    return json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
