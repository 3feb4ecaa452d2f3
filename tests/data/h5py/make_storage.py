"""Writes episode_0.hdf5 for hdf5_storage_test.cpp: the same numbers and frames, stored in each of h5py's usual ways."""

import io
from pathlib import Path

import h5py
import numpy as np
from PIL import Image

ROWS, HEIGHT, WIDTH = 3, 8, 12
FILTERS = {
    "lzf": {"compression": "lzf"},
    "lzf_shuffled": {"compression": "lzf", "shuffle": True, "fletcher32": True},
    "gzip": {"compression": "gzip", "shuffle": True},
    "szip": {"compression": "szip"},
}
ZSTANDARD = 32015


def png(frame):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, "png")
    return file.getvalue()


def write_frames(images):
    t, y, x, channel = np.mgrid[:ROWS, :HEIGHT, :WIDTH, :3]
    frames = (50 * t + 10 * (y // 4) + x // 6 + 30 * channel).astype(np.uint8)
    for name, options in FILTERS.items():
        images.create_dataset(name, data=frames, chunks=(2, HEIGHT, WIDTH, 3), **options)
    files = [png(frame) for frame in frames]
    for name, options in {"variable": {}, "variable_lzf": FILTERS["lzf"]}.items():
        lists = images.create_dataset(name, (ROWS,), h5py.vlen_dtype(np.uint8), **options)
        for row, file in enumerate(files):
            lists[row] = np.frombuffer(file, np.uint8)
    images["opaque"] = np.array(files, f"V{max(map(len, files))}")
    images["top_depth"] = np.full((ROWS, HEIGHT, WIDTH), 500, np.uint16)


with h5py.File(Path(__file__).with_name("episode_0.hdf5"), "w", libver="v110") as episode:
    numbers = np.arange(ROWS)[:, None] + np.arange(32) // 16
    episode["action"] = episode["observations/qpos"] = numbers.astype(np.float32)
    for name, options in FILTERS.items():
        episode.create_dataset(f"numbers/{name}", data=numbers.astype(np.float64), **options)
    episode.create_dataset("numbers/scale_offset", data=numbers, scaleoffset=0)
    episode["numbers/float16"] = numbers.astype(np.float16)
    episode["numbers/big_endian"] = numbers.astype(">u2")
    episode["done"] = [False, False, True]
    unknown = episode.create_dataset("zstandard", (ROWS,), "f4", compression=ZSTANDARD, allow_unknown_filter=True)
    unknown.id.write_direct_chunk((0,), b"never decoded")
    write_frames(episode.create_group("observations/images"))
