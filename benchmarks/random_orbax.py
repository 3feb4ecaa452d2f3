"""Writes a full-size Orbax checkpoint of random float32 weights (13 GB) with TensorStore, to measure imports with.

python benchmarks/random_orbax.py NEW_FOLDER
"""

import json
import shutil
import sys
from pathlib import Path

import numpy as np
import tensorstore as ts

ROOT = Path(__file__).resolve().parent.parent
TEMPLATE = ROOT / "tests/golden/openpi_libero/checkpoint"
MAX_CHUNK_BYTES = 2_200_000_000  # as in the released checkpoints

# From the template's sizes to the released ones.
VISION_SIZES = {2: 27, 64: 1152, 4: 72, 72: 4304, 40: 2048}
GEMMA_SIZES = {3: 18, 40: 2048, 56: 16384, 24: 1024, 48: 4096, 72: 3072, 400: 257152, 8: 256}


def full_shape(name: str, small: list[int]) -> list[int]:
    shape = [(VISION_SIZES if ".img." in name else GEMMA_SIZES).get(side, side) for side in small]
    if "q_einsum" in name or "attn_vec_einsum" in name:
        shape[1] = 8  # the heads, which are as many as the template's are wide
    return shape


def write_checkpoint(folder: Path) -> None:
    shutil.copytree(TEMPLATE / "assets", folder / "assets")
    template = ts.KvStore.open({"driver": "ocdbt", "base": f"file://{TEMPLATE}/params"}).result()
    store = ts.KvStore.open({"driver": "ocdbt", "base": f"file://{folder.resolve()}/params"}).result()
    noise = np.random.default_rng(0).standard_normal(1_000_003, np.float32)
    for key in template.list().result():
        name, _, last = key.decode().rpartition("/")
        if last != ".zarray":
            continue
        shape = full_shape(name, json.loads(template[key])["shape"])
        chunks = list(shape)
        while 4 * np.prod(chunks) > MAX_CHUNK_BYTES:
            chunks[-1] //= 2
        metadata = {"chunks": chunks, "compressor": {"id": "zstd", "level": -100}}
        spec = {"driver": "zarr", "metadata": metadata}
        array = ts.open(spec, kvstore=store / f"{name}/", create=True, dtype=ts.float32, shape=shape).result()
        values = np.resize(noise, chunks)
        for start in range(0, shape[-1], chunks[-1]):
            array[..., start : start + chunks[-1]].write(values, can_reference_source_data_indefinitely=True).result()


if __name__ == "__main__":
    write_checkpoint(Path(sys.argv[1]))
