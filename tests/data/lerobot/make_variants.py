"""Writes `variants`: a dataset with a column for each way of storing frames and numbers, and what LeRobot reads.

It needs lerobot 0.7.1 with torchcodec, and `ffmpeg` on the PATH.
"""

import argparse
import contextlib
import io
import json
import struct
import subprocess
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import torch
from lerobot.datasets.lerobot_dataset import LeRobotDataset
from make_case import picture
from PIL import Image, PngImagePlugin
from safetensors.torch import save_file

FPS = 10
LENGTH = 2
ROWS = 2 * LENGTH

H264 = "-c:v libx264 -pix_fmt yuv420p"
# Every file is named .mp4, since a dataset has one template for all. Readers tell the container from the content.
VIDEOS = {
    "av1": "-c:v libaom-av1 -pix_fmt yuv420p",
    "av1_10_bits": "-c:v libaom-av1 -pix_fmt yuv420p10le",
    "h264_444": "-c:v libx264 -pix_fmt yuv444p",
    "h264_rgb": "-c:v libx264rgb",
    "h264_grey": "-c:v libx264 -pix_fmt gray",
    "h264_bt709": f"{H264} -colorspace bt709",
    "h264_full_range": f"{H264} -color_range pc",
    "h264_interlaced": f"{H264} -vf setfield=tff -flags +ildct",
    "hevc": "-c:v libx265 -pix_fmt yuv420p -x265-params log-level=none:info=0",
    "hevc_hdr": "-c:v libx265 -pix_fmt yuv420p10le -colorspace bt2020nc "
    "-x265-params log-level=none:info=0:transfer=smpte2084:colorprim=bt2020",
    "vp9": "-c:v libvpx-vp9 -pix_fmt yuv420p",
    "mpeg4": "-c:v mpeg4 -bf 2",
    "mjpeg": "-c:v mjpeg",
    "fragmented": f"{H264} -g 2 -movflags dash+frag_keyframe+global_sidx -use_editlist 0 -bf 0",
    "matroska": f"{H264} -f matroska",
    "ffv1_matroska": "-c:v ffv1 -f matroska",
    "vp8_webm": "-c:v libvpx -pix_fmt yuv420p -f webm",
    "mpeg4_avi": "-c:v mpeg4 -f avi",
}
ROTATIONS = (90, 180, 270)
INTEGERS = [f"{sign}int{bits}" for sign in ("", "u") for bits in (8, 16, 32, 64)]
NUMBER_TYPES = ["bool", *INTEGERS, "float16", "float32", "float64", "double"]


def write_video(file, frames, options, rotation=0):
    file.parent.mkdir(parents=True, exist_ok=True)
    height, width = frames[0].shape[:2]
    encode = f"ffmpeg -v error -f rawvideo -pix_fmt rgb24 -s {width}x{height} -r {FPS} -i - -f mp4 {options}"
    subprocess.run([*encode.split(), file], input=np.stack(frames).tobytes(), check=True)
    if rotation:
        plain = file.rename(file.with_name("plain.mp4"))
        subprocess.run(
            [*f"ffmpeg -v error -display_rotation {rotation} -i".split(), plain, "-c", "copy", file], check=True
        )
        plain.unlink()


def encoded(frame, kind, **options):
    file = io.BytesIO()
    Image.fromarray(frame).save(file, kind, **options)
    return {"bytes": file.getvalue(), "path": None}


def image_columns(root, frames):
    gamma = PngImagePlugin.PngInfo()
    gamma.add(b"gAMA", struct.pack(">I", 100000))
    columns = {f"image.{kind}": [encoded(frame, kind) for frame in frames] for kind in ("jpeg", "webp", "tiff")}
    columns["image.png_with_gamma"] = [encoded(frame, "png", pnginfo=gamma) for frame in frames]
    columns["image.by_path"] = [{"bytes": None, "path": f"frame{row}.png"} for row in range(ROWS)]
    for frame, image in zip(frames, columns["image.by_path"], strict=True):
        Image.fromarray(frame).save(root / image["path"])
    # One column has the four orientations that keep the shape, and the other the four that transpose it.
    for kind in ("jpeg", "png"):
        for first in (1, 5):
            column = columns[f"rotation.{kind}_exif_from_{first}"] = []
            for row, frame in enumerate(frames):
                exif = Image.Exif()
                exif[0x112] = first + row
                column.append(encoded(frame, kind, exif=exif))
    return columns


def numbers(kind):
    """ROWS x 2 values from all over the type's range, its top bit included."""
    random = np.random.default_rng(0)
    if kind == "bool":
        return random.random((ROWS, 2)) < 0.5
    if "int" not in kind:
        return random.normal(size=(ROWS, 2)).astype(kind)
    # PyTorch takes no Python integer beyond 63 bits.
    return random.integers(np.iinfo(kind).min, min(np.iinfo(kind).max, 2**63 - 1), (ROWS, 2), kind)


def write_table(file, columns):
    file.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), file, store_schema=False, write_statistics=False)


def write(root, height, width):
    root.mkdir(parents=True)
    frames = [picture(number, height, width) for number in range(ROWS)]
    row = np.arange(ROWS)
    rows = {"frame_index": row % LENGTH, "episode_index": row // LENGTH, "index": row, "task_index": 0 * row}
    rows["timestamp"] = (row % LENGTH / FPS).astype(np.float32)
    features = {name: {"dtype": str(values.dtype), "shape": [1]} for name, values in rows.items()}
    for kind in NUMBER_TYPES:
        rows[f"number.{kind}"] = pa.FixedSizeListArray.from_arrays(numbers(kind).ravel(), 2)
        features[f"number.{kind}"] = {"dtype": kind, "shape": [2]}
    rows["number.matrix"] = np.arange(ROWS * 6.0).reshape(ROWS, 2, 3).tolist()
    features["number.matrix"] = {"dtype": "float64", "shape": [2, 3]}
    for name, files in image_columns(root, frames).items():
        rows[name] = pa.array(files, pa.struct([("bytes", pa.binary()), ("path", pa.string())]))
        features[name] = {"dtype": "image", "shape": [height, width, 3]}
    write_table(root / "data/chunk-000/file-000.parquet", rows)

    starts = np.array([0, LENGTH])
    episodes = {"episode_index": [0, 1], "length": [LENGTH] * 2, "data/chunk_index": [0, 0], "data/file_index": [0, 0]}
    episodes |= {"dataset_from_index": starts, "dataset_to_index": starts + LENGTH}
    videos = {f"video.{name}": (options, 0) for name, options in VIDEOS.items()}
    videos |= {f"rotation.video_{degrees}": (H264, degrees) for degrees in ROTATIONS}
    for name, (options, rotation) in videos.items():
        write_video(root / f"videos/{name}.mp4", frames, options, rotation)
        features[name] = {"dtype": "video", "shape": [height, width, 3]}
        episodes |= {f"videos/{name}/chunk_index": [0, 0], f"videos/{name}/file_index": [0, 0]}
        episodes[f"videos/{name}/from_timestamp"] = starts / FPS
        episodes[f"videos/{name}/to_timestamp"] = (starts + LENGTH) / FPS
    write_table(root / "meta/episodes/chunk-000/file-000.parquet", episodes)

    pd.DataFrame({"task_index": [0]}, pd.Index(["wave"], name="sentence")).to_parquet(root / "meta/tasks.parquet")
    info = {"codebase_version": "v3.0", "fps": FPS, "total_episodes": 2, "total_frames": ROWS, "total_tasks": 1}
    info |= {"video_path": "videos/{video_key}.mp4", "features": features}
    (root / "meta/info.json").write_text(json.dumps(info) + "\n")


def read(root, out):
    with contextlib.chdir(root):  # where the paths of images start
        dataset = LeRobotDataset("local/variants", root=Path.cwd(), video_backend="torchcodec")
        rows = [dataset[index] for index in range(len(dataset))]
    arrays = {key: torch.stack([row[key] for row in rows]).float() for key in dataset.features if "." in key}
    for key in dataset.meta.camera_keys:
        arrays[key] = (arrays[key] * 255).round().byte().permute(0, 2, 3, 1).contiguous()
    save_file(arrays, out, {"task": rows[0]["task"]})


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("case", type=Path, help="gets `dataset` and `expected.safetensors`")
    parser.add_argument("--size", type=int, nargs=2, default=[16, 32], metavar=("HEIGHT", "WIDTH"))
    arguments = parser.parse_args()
    write(arguments.case / "dataset", *arguments.size)
    read(arguments.case / "dataset", arguments.case / "expected.safetensors")
