"""Rewrites tests/interop/fixtures from the golden checkpoints, with the libraries that users' files come from.

pip install "lerobot[pi]==0.6.1" peft sentencepiece tensorstore
pip install --no-deps --target old lerobot==0.4.4
PYTHONPATH=benchmarks python tests/interop/make_fixtures.py old
"""

import ast
import json
import shutil
import sys
from pathlib import Path
from unittest import mock

import lerobot_peer as peer
import numpy as np
import tensorstore as ts
import torch
from lerobot.configs import NormalizationMode
from lerobot.policies.pi05 import modeling_pi05, processor_pi05
from safetensors.torch import load_file, save_file

GOLDEN = peer.ROOT / "tests/golden"
FIXTURES = Path(__file__).parent / "fixtures"
CAMERAS = {"observation.images.wrist": (150, 110), "observation.images.front": (240, 320)}


def write_store(folder, arrays, node_bytes, **settings):
    """`arrays` maps names to values and chunk shapes. Small nodes force a tree of several levels."""
    config = {"max_decoded_node_bytes": node_bytes, "max_inline_value_bytes": 64, **settings}
    store = {"driver": "ocdbt", "base": f"file://{folder}", "config": config}
    kvstore = ts.KvStore.open(store).result()
    staged = ts.KvStore.open("memory://").result()
    for name, (values, chunks) in arrays.items():
        metadata = {"chunks": chunks, "compressor": {"id": "zstd", "level": 1}}
        spec = {"driver": "zarr", "metadata": metadata}
        array = ts.open(spec, kvstore=staged / f"{name}/", create=True, dtype=values.dtype, shape=values.shape)
        array.result().write(values).result()
    kvstore[b"deleted in the next version"] = b""
    with ts.Transaction(atomic=True) as transaction:
        del kvstore.with_transaction(transaction)[b"deleted in the next version"]
        for key in staged.list().result():
            kvstore.with_transaction(transaction)[key] = staged[key]


def write_orbax():
    counting = np.arange(5 * 6 * 7).reshape(5, 6, 7)
    arrays = {
        "ragged": (counting.astype("f4"), [2, 4, 3]),
        "whole": (counting.astype("f4"), [5, 6, 7]),
        "line": (counting.ravel().astype("f4"), [64]),
    }
    write_store(FIXTURES / "counting", arrays, node_bytes=300, compression=None)  # bare nodes, for the fuzzer

    source = {"driver": "ocdbt", "base": f"file://{GOLDEN}/openpi_libero/checkpoint/params"}
    arrays = {}
    for key in ts.KvStore.open(source).result().list().result():
        name, _, last = key.decode().rpartition("/")
        if last == ".zarray":
            values = ts.open({"driver": "zarr", "kvstore": source | {"path": name}}).result().read().result()
            longest = int(np.argmax(values.shape))
            chunks = [side // 3 + 1 if axis == longest else side for axis, side in enumerate(values.shape)]
            arrays[name.removesuffix(".value")] = (values.astype(ts.bfloat16.numpy_dtype), chunks)
    write_store(FIXTURES / "sharded_bf16/params", arrays, node_bytes=2000)


def golden_policy(**settings):
    config = peer.make_config(CAMERAS, width=6, chunk=50, **settings)
    policy = peer.random_policy(config, peer.GOLDEN_SIZES).float()  # a table that was rounded stays so
    # bf16 also rounds the embedding's scale, by one part in 10,000 at full size. tvla does not follow that.
    table = policy.model.paligemma_with_expert.paligemma.model.language_model.embed_tokens
    table.embed_scale.fill_(table.embedding_dim**0.5)
    weights = load_file(GOLDEN / "lerobot/checkpoint/model.safetensors")
    policy.load_state_dict(
        {name.replace("vision_tower.", "vision_tower.vision_model."): weights[name] for name in weights}
    )
    statistics = {}
    for name, values in load_file(next(GOLDEN.glob("lerobot/checkpoint/*_normalizer_*"))).items():
        feature, _, statistic = name.rpartition(".")
        statistics.setdefault(feature, {})[statistic] = values
    return policy, processor_pi05.make_pi05_pre_post_processors(config, statistics)


def save(name, policy, processors):
    """Everything but the weights, which are the golden ones."""
    folder = FIXTURES / name
    for part in (policy.config, *processors):
        part.save_pretrained(folder)
    actions = peer.replay(policy, processors, GOLDEN / "lerobot/observations.safetensors")
    save_file({"actions": actions}, folder / "expected.safetensors")


def modes(state, action):
    names = {"VISUAL": "IDENTITY", "STATE": state, "ACTION": action}
    return {feature: NormalizationMode(mode) for feature, mode in names.items()}


def write_settings():
    names = ["pan", "lift", "Left_Gripper.pos", "flex", "roll", "gripper"]
    relative = {"use_relative_actions": True, "action_feature_names": names}
    save("relative", *golden_policy(normalization_mapping=modes("MIN_MAX", "QUANTILE10"), **relative))
    save("mean_std", *golden_policy(normalization_mapping=modes("MEAN_STD", "MEAN_STD"), num_inference_steps=4))
    save("bfloat16", *golden_policy(dtype="bfloat16"))
    save("identity", *golden_policy(normalization_mapping=modes("IDENTITY", "IDENTITY"), empty_cameras=1))


def write_peft():
    policy, processors = golden_policy(pretrained_path="lerobot/pi05_base")
    targets = (
        policy._get_default_peft_targets()["target_modules"] + r"|.*vision_tower.*\.fc1|.*language_model.*\.up_proj"
    )
    settings = {"r": 3, "lora_alpha": 5, "target_modules": targets, "full_training_modules": ["time_mlp_in"]}
    adapted = policy.wrap_with_peft(peft_cli_overrides=settings).eval()
    for parameter in adapted.parameters():
        if parameter.requires_grad:
            parameter.data = torch.randn_like(parameter) * 0.1
    adapted.save_pretrained(FIXTURES / "peft", save_embedding_layers=False)  # the default asks the Hub
    (FIXTURES / "peft/README.md").unlink()
    save("peft", policy, processors)


def write_version_0_4(package):
    """The old release's own image and prompt code around today's model, since it needs a fork of transformers."""
    scope = {**vars(modeling_pi05), **vars(processor_pi05)}
    for file, name in [("modeling", "resize_with_pad_torch"), ("processor", "Pi05PrepareStateTokenizerProcessorStep")]:
        tree = ast.parse((package / f"lerobot/policies/pi05/{file}_pi05.py").read_text())
        tree.body = [node for node in tree.body if getattr(node, "name", "") == name]
        tree.body[0].decorator_list = []
        exec(compile(tree, file, "exec"), scope)
    old_prompt = scope["Pi05PrepareStateTokenizerProcessorStep"].__call__
    with (
        mock.patch.object(modeling_pi05, "resize_with_pad_torch", scope["resize_with_pad_torch"]),
        mock.patch.object(processor_pi05.Pi05PrepareStateTokenizerProcessorStep, "__call__", old_prompt),
    ):
        policy, processors = golden_policy()
        for pipeline in processors:
            pipeline.steps = [step for step in pipeline.steps if "ActionsProcessor" not in type(step).__name__]
        save("version_0_4", policy, processors)
    path = FIXTURES / "version_0_4/config.json"
    newer = {"use_relative_actions", "relative_exclude_joints", "action_feature_names", "pretrained_revision"}
    config = {key: value for key, value in json.loads(path.read_text()).items() if key not in newer}
    path.write_text(json.dumps(config, indent=4))


if __name__ == "__main__":
    torch.manual_seed(0)
    shutil.rmtree(FIXTURES, ignore_errors=True)
    write_orbax()
    with peer.local_tokenizer():
        write_settings()
        write_peft()
        write_version_0_4(Path(sys.argv[1]))
