"""Checks of `tvla train` that need real processes or other people's programs; ctest does not run them.

    python tests/train/real_runs.py JOB.yaml --labels OUTPUT/labels [--set KEY=VALUE ...]

JOB is a small job whose `tvla label` has been run. Needs `pip install torch safetensors tensorboard av pyarrow`.
"""

import argparse
import json
import os
import random
import resource
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import av
import pyarrow
import torch
from pyarrow import parquet
from safetensors.torch import load_file
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

PROGRAM = Path(__file__).resolve().parents[2] / "build/bin/tvla"
QUIET = {"stdout": subprocess.DEVNULL, "stderr": subprocess.PIPE, "text": True}


class Runs:
    def __init__(self, job, settings, labels, folder):
        self.job, self.settings, self.labels, self.folder = job, settings, labels, folder

    def command(self, name, *settings):
        output = self.folder / name
        if not output.exists():
            shutil.copytree(self.labels, output / "labels")
        every = [*self.settings, f"output={output}", "train.device=cpu", "train.threads=1", *settings]
        return [str(PROGRAM), "train", str(self.job), *(f"--set={each}" for each in every)]

    def run(self, name, *settings, launcher=()):
        result = subprocess.run([*launcher, *self.command(name, *settings)], **QUIET)
        assert result.returncode == 0, result.stderr
        tensors = load_file(self.folder / name / "bundle/model.safetensors")
        return torch.cat([tensors[key].flatten() for key in sorted(tensors)])

    def newest_checkpoint(self, name):
        return max((self.folder / name).glob("train/checkpoint-*"), default=None)

    def wait_for_progress(self, name, process):
        before = self.newest_checkpoint(name)
        while self.newest_checkpoint(name) == before and process.poll() is None:
            time.sleep(0.002)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def check_torchrun(runs):
    """Two ranks against one process, as a share of how far five steps moved the weights."""
    for kind in ("none", "temporal_flow", "stream"):
        settings = [
            f"history={{kind: {kind}}}",
            "train.steps=5",
            "train.batch=4",
            "train.precision=fp32",
            "train.ema=0.9",
        ]
        settings += ["train.optimizer={kind: adamw}", "train.rate={warmup: 0}", "train.augment=true"]
        start = runs.run(f"{kind}_start", *settings, "train.steps=1", "train.rate.peak=1e-12")
        alone = runs.run(f"{kind}_alone", *settings)
        for shard in ("true", "false"):
            launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2", "--no-python"]
            launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
            together = runs.run(f"{kind}_{shard}", *settings, f"train.shard={shard}", launcher=launcher)
            error = (together - alone).norm() / (alone - start).norm()
            print(f"torchrun, {kind}, shard={shard}: {error:.1e} of the change", flush=True)
            assert error < 5e-3


def no_room():
    """Writes fail part of the way through a checkpoint, as on a full disk."""
    signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
    resource.setrlimit(resource.RLIMIT_FSIZE, (random.randrange(100_000, 1_000_000),) * 2)


def check_kills(runs):
    settings = ["train.steps=40", "train.batch=2", "train.augment=true", "train.ema=0.9"]
    undisturbed = runs.run("undisturbed", *settings)
    command = runs.command("killed", *settings, "train.save_every=1")
    ends = {"SIGKILL": 0, "SIGTERM": 0, "no room": 0, "during a save": 0}
    for attempt in range(40):
        if attempt % 5 == 2:
            ends["no room"] += "cannot write" in subprocess.run(command, preexec_fn=no_room, **QUIET).stderr
            continue
        process = subprocess.Popen([*command, f"--set=train.workers={attempt % 3}"], **QUIET)
        runs.wait_for_progress("killed", process)
        time.sleep(random.uniform(0, 0.15))
        if process.poll() is not None:
            assert process.returncode == 0, process.stderr.read()
            break
        ending = signal.SIGTERM if attempt % 5 == 4 else signal.SIGKILL
        process.send_signal(ending)
        process.communicate()
        ends[ending.name] += 1
        ends["during a save"] += any((runs.folder / "killed").glob("**/.*.partial"))
    assert torch.equal(runs.run("killed", *settings), undisturbed)
    print(f"bit-identical after {ends}", flush=True)


def check_lost_rank(runs):
    """With srun's variables."""

    def start():
        shared = os.environ | {"SLURM_STEP_NUM_TASKS": "2", "MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(free_port())}
        command = runs.command("lost", "train.steps=12", "train.batch=2", "train.save_every=2")
        return [subprocess.Popen(command, env=shared | {"SLURM_PROCID": str(rank)}, **QUIET) for rank in range(2)]

    first, second = start()
    runs.wait_for_progress("lost", first)
    second.kill()
    message = first.communicate(timeout=60)[1]
    assert first.returncode == 1 and "lost contact" in message, message
    print(message.splitlines()[-1])
    first, second = start()
    assert "resuming from step" in first.communicate()[1] and first.returncode == 0 and second.wait() == 0
    print("the restart resumed", flush=True)


def write_many_videos(root, episodes, frames=16):
    """LeRobot v2.1, where each episode has a video file of its own."""
    features = {name: {"dtype": "float32", "shape": [2]} for name in ("observation.state", "action")}
    features["front"] = {"dtype": "video", "shape": [64, 64, 3]}
    info = {"codebase_version": "v2.1", "fps": 10, "chunks_size": episodes, "features": features}
    info |= {"data_path": "{episode_index}.parquet", "video_path": "{episode_index}.mp4", "total_episodes": episodes}
    (root / "meta").mkdir(parents=True)
    (root / "meta/info.json").write_text(json.dumps(info))
    (root / "meta/tasks.jsonl").write_text(json.dumps({"task_index": 0, "task": "wave"}))
    lines = (json.dumps({"episode_index": index, "tasks": ["wave"], "length": frames}) for index in range(episodes))
    (root / "meta/episodes.jsonl").write_text("\n".join(lines))
    with av.open(root / "video.mp4", "w") as video:
        stream = video.add_stream("h264", rate=10, width=64, height=64)
        for _ in range(frames):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(torch.randint(256, (64, 64, 3)).byte().numpy())))
        video.mux(stream.encode())
    for index in range(episodes):
        shutil.copy(root / "video.mp4", root / f"{index}.mp4")
        columns = {name: torch.rand(frames, 2).tolist() for name in ("observation.state", "action")}
        columns |= {"episode_index": [index] * frames, "task_index": [0] * frames, "frame_index": list(range(frames))}
        columns["timestamp"] = [frame / 10 for frame in range(frames)]
        parquet.write_table(pyarrow.table(columns), root / f"{index}.parquet")


def check_levels(runs):
    """Memory and open files over a thousand videos and a hundred saves."""
    write_many_videos(runs.folder / "videos", 1000)
    job = runs.folder / "many.yaml"
    train = {"steps": 600, "batch": 16, "save_every": 6, "cache_mb": 0, "workers": 1, "threads": 1, "device": "cpu"}
    settings = {
        "extends": "models/tiny",
        "output": "many",
        "dataset": {"path": "videos"},
        "history": {"kind": "stream"},
    }
    job.write_text(json.dumps(settings | {"train": train}))
    process = subprocess.Popen([PROGRAM, "train", job], **QUIET)
    levels = []
    for _ in range(98):
        runs.wait_for_progress("many", process)
        if process.poll() is not None:
            break
        pages = int(Path(f"/proc/{process.pid}/statm").read_text().split()[1])
        levels.append((pages * resource.getpagesize() // 10**6, len(os.listdir(f"/proc/{process.pid}/fd"))))
    assert process.wait() == 0, process.stderr.read()
    print("MB and open files, every tenth save:", levels[::10], flush=True)
    assert levels[-1][0] < 1.05 * levels[len(levels) // 2][0] and max(files for _, files in levels) < 32


def check_tensorboard(runs):
    runs.run("events", "train.steps=3", "train.batch=2", "train.log_every=1")
    events = EventAccumulator(str(runs.folder / "events/train")).Reload()
    assert [event.step for event in events.Scalars("action_loss")] == [1, 2, 3]
    print("TensorBoard reads", events.Tags()["scalars"], flush=True)


def main():
    checks = {name.removeprefix("check_"): check for name, check in globals().items() if name.startswith("check_")}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("job", type=Path)
    parser.add_argument("--labels", type=Path, required=True, help="the job's <output>/labels")
    parser.add_argument("--set", action="append", default=[])
    parser.add_argument("--checks", nargs="+", choices=checks, default=list(checks))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        for name in arguments.checks:
            checks[name](Runs(arguments.job, arguments.set, arguments.labels, Path(folder)))


if __name__ == "__main__":
    main()
