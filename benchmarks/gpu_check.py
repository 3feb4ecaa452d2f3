"""Tests and times tvla on a GPU, and prints one table. `tools/with-pip-torch gpu-check` packs it with the programs.

It needs only the PyTorch that they were built against, no network, and 7 GB of disk. The exit status is 1 if any
row failed; what a failed command printed goes to standard error. Rows that the time limit leaves no room for say so.
"""

import argparse
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import torch

HERE = Path(__file__).resolve().parent
HISTORIES = ("none", "temporal_flow", "stream")
KERNEL_TESTS = "CudaKernels*:*Fused*:Fp8*:DeviceFit*"
TESTS = {
    "Kernels against their plain definitions": ("runtime_tests", KERNEL_TESTS),
    "Each history against the dense definition": ("runtime_tests", "*CudaCalls*:*CachedHistory*"),
    "Replayed graphs against eager execution": ("runtime_tests", "*Graphs*"),
    "Rollouts and controllers": ("runtime_tests", "*Rollout*"),
    "Golden cases": ("interop_tests", "*Golden.ImportAndReplay*"),
    "Training against the CPU's": ("train_tests", "*CudaTraining*"),
    # pip's PyTorch prefers cuDNN's attention on some cards, where the LibTorch that `tools/run` installs does not.
    "The same without cuDNN's attention": ("train_tests", "*CudaTraining*", "env", "TORCH_CUDNN_SDPA_DEPRIORITIZED=1"),
}
FULL = ("--set", "train.batch=32", "--set", "train.ema=0")
TRAINING = {
    "Full fine-tuning": (*FULL, "--set", "train.micro_batch=8"),
    "Fine-tuning, temporal_flow": (*FULL, "--recipe", "temporal_flow_libero"),
    "Fine-tuning, stream": (*FULL, "--recipe", "streampi_libero"),
    "The 24 GB LoRA recipe": ("--recipe", "lora_24gb"),
}

Row = tuple[str, Callable[[], str]]


class Failed(Exception):
    pass


class NotRun(Exception):
    pass


@dataclass(frozen=True)
class Check:
    device: str
    precisions: list[str]
    settings: list[str]
    scratch: Path
    deadline: float  # on the monotonic clock

    def run(self, *command: str | Path) -> str:
        packages = Path(torch.__file__).parents[1]
        libraries = [HERE / "lib", packages / "torch/lib", *packages.glob("nvidia/*/lib"), os.getenv("LD_LIBRARY_PATH")]
        variables = {
            "LD_LIBRARY_PATH": ":".join(str(folder) for folder in libraries if folder),
            "TVLA_SOURCE": str(HERE),
            "TVLA_TEST_DEVICE": self.device,
        }
        left = self.deadline - time.monotonic()
        try:
            done = subprocess.run(
                command, env=os.environ | variables, capture_output=True, text=True, check=False, timeout=left
            )
        except subprocess.TimeoutExpired as expired:
            raise NotRun("the time limit has passed") from expired
        if done.returncode != 0:
            print(done.stdout[-4000:], done.stderr[-2000:], file=sys.stderr)
            raise Failed(f"exit status {done.returncode}")
        return done.stdout

    def test(self, program: str, pattern: str, *wrapper: str) -> str:
        report = self.scratch / "tests.json"
        self.run(
            *wrapper,
            HERE / "bin" / program,
            "--gtest_brief=1",
            f"--gtest_filter={pattern}",
            f"--gtest_output=json:{report}",
        )
        cases = [case for suite in json.loads(report.read_text())["testsuites"] for case in suite["testsuite"]]
        passed = sum(case["result"] == "COMPLETED" for case in cases)
        if not 0 < passed == len(cases):
            raise Failed(f"only {passed} of {len(cases)} tests ran")
        return f"{passed} passed"

    def sanitize(self) -> str:
        if self.device == "cpu":
            raise NotRun("it needs a GPU")
        program = shutil.which("compute-sanitizer")
        if program is None:
            raise Failed("compute-sanitizer is not on the PATH")
        return self.test("runtime_tests", f"{KERNEL_TESTS}:*CudaCalls*/7", program, "--error-exitcode=1")

    def bench(self, what: str, options: list[str | Path], settings: list[str]) -> Any:
        sets = [word for setting in [*settings, *self.settings] for word in ("--set", setting)]
        return json.loads(
            self.run(HERE / "bin/tvla", "bench", what, "--json", "--device", self.device, *options, *sets)
        )

    def infer(self, workload: str, precision: str, history: str) -> str:
        options: list[str | Path] = ["--workload", workload, "--precision", precision, "--repeats", "100"]
        options += ["--stages", "--error"] if history == "none" else ["--history-cost"]
        result = self.bench("infer", options, [f"history.kind={history}"])
        if result.get("device_allocations", 0) > 0:
            raise Failed(f"{result['device_allocations']} allocations after loading; {result['median_ms']:.2f} ms")
        parts = [f"median {result['median_ms']:.2f} ms, p99 {result['p99_ms']:.2f}"]
        if history == "none":
            parts.append(f"{result.get('peak_device_memory_gb', result['peak_memory_gb']):.1f} GB")
            parts += [f"{name} {s['ms']:.2f} (floor {s['floor_ms']:.2f})" for name, s in result["stages"].items()]
            parts.append(f"error {100 * result['relative_rms_error']:.2f}%")
        else:
            parts.append(f"{100 * result['history_cost']:+.1f}%; {result['between_calls_ms']:.2f} ms between calls")
        return "; ".join(parts)

    def kernels(self, precision: str) -> str:
        if self.device == "cpu":
            raise NotRun("it needs a GPU")
        kernels = self.bench("infer", ["--workload", "B", "--precision", precision, "--kernels"], [])["kernels"]
        return "<br>".join(f"{each['ms']:.2f} ms, {each['launches']:.0f} x `{each['kernel']}`" for each in kernels[:12])

    def unfused(self) -> str:
        options: list[str | Path] = ["--workload", "B", "--precision", self.precisions[0], "--no-fused"]
        return f"median {self.bench('infer', options, [])['median_ms']:.2f} ms"

    def peer(self) -> str:
        if importlib.util.find_spec("lerobot") is None:
            raise NotRun("LeRobot is not installed")
        options = ["--device", self.device, "--compile", "--workloads", "B", "--repeats", "20", "--precisions"]
        table = self.run(sys.executable, HERE / "benchmarks/infer.py", *options, *(["--tiny"] if self.settings else []))
        return f"median {table.splitlines()[-1].split('|')[3].strip()} ms"

    def load(self) -> str:
        self.bench("infer", ["--repeats", "1", "--save", self.scratch / "bundle"], [])
        return f"{self.bench('infer', ['--repeats', '1', '--bundle', self.scratch / 'bundle'], [])['load_s']:.1f} s"

    def train(self, options: tuple[str, ...]) -> str:
        result = self.bench("train", ["--steps", "3", *options], [])
        return f"{result['samples_per_s']:.1f} samples/s; {result.get('peak_device_gb', result['peak_host_gb']):.1f} GB"

    def rows(self, part: str) -> Iterator[Row]:
        if part == "tests":
            yield from ((title, partial(self.test, *test)) for title, test in TESTS.items())
        elif part == "sanitizer":
            yield "compute-sanitizer", self.sanitize
        elif part == "peer":
            yield "B, LeRobot under torch.compile", self.peer
        elif part == "infer":
            for history in HISTORIES:
                for workload in "AB":
                    for precision in self.precisions:
                        yield f"{workload}, {precision}, {history}", partial(self.infer, workload, precision, history)
            yield from ((f"B, {each}, by kernel", partial(self.kernels, each)) for each in self.precisions)
            yield f"B, {self.precisions[0]}, without tvla's kernels", self.unfused
            yield "Loading a bundle", self.load
        else:
            yield from ((title, partial(self.train, options)) for title, options in TRAINING.items())


def main() -> int:
    parts = ["tests", "infer", "train", "sanitizer", "peer"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--precisions", nargs="+", default=["bf16", "fp8"])
    parser.add_argument("--set", action="append", default=[], help="for every benchmark, such as a smaller model")
    parser.add_argument("--minutes", type=float, default=10, help="the time limit")
    arguments = parser.parse_args()
    if arguments.device != "cpu" and not torch.cuda.is_available():
        parser.error(f"PyTorch {torch.__version__} finds no GPU")

    name = "CPU" if arguments.device == "cpu" else torch.cuda.get_device_name(arguments.device)
    print(f"{name}, torch {torch.__version__}\n\n| Check | Result |\n|---|---|", flush=True)
    failures = 0
    with tempfile.TemporaryDirectory() as scratch:
        check = Check(
            arguments.device,
            arguments.precisions,
            arguments.set,
            Path(scratch),
            time.monotonic() + 60 * arguments.minutes,
        )
        for title, measure in (row for part in arguments.parts for row in check.rows(part)):
            try:
                result = measure()
            except NotRun as reason:
                result = f"**not run**: {reason}"
            except Failed as failure:
                result = f"**failed**: {failure}"
                failures += 1
            print(f"| {title} | {result} |", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
