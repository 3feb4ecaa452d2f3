"""Runs the ablation study of docs/study.md and prints its tables as Markdown.

    python3 benchmarks/study.py --out runs/study

Every step is an ordinary `tvla` command. Finished runs are kept, so the script can be stopped and started
again; it does the most important rows first. With --table it only prints what has been measured so far.
"""

import argparse
import fcntl
import json
import math
import resource
import statistics
import subprocess
import sys
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

SEEDS = (0, 1, 2)
KINDS = ("none", "temporal_flow", "stream")  # as a model's name, the demo's own policy of that kind

# All other models are smaller and trained briefly, which leaves room above them for a change to help.
STEPS = 800
SHORT_RUN = (
    f"train.steps={STEPS}",
    "model.language.depth=2",
    "job.train.batch=32",
    "eval.episodes=100",
    "eval.samples=128",
    "eval.workers=1",
    "eval.clips=0",
)


@dataclass(frozen=True)
class Model:
    kind: str
    settings: tuple[str, ...] = ()
    dataset: str = "plain"


@dataclass(frozen=True)
class Row:
    title: str
    model: str
    variant: str = ""  # a key of VARIANTS


def episodes(count: int) -> str:
    return f"record.episodes={{sequence: {count}, cue: {count}, catch: {count}}}"


DATASETS = {
    "plain": (episodes(150),),
    "few": (episodes(20),),
    "distractors": (episodes(150), "record.distractors=4"),
}

NO_FLOW_LOSS = ("history={kind: temporal_flow, flow_weight: 0}",)
MODELS = {
    "single-frame": Model("none"),
    "every-unit": Model("stream"),
    # Twice the windows, which then take about the same processor time.
    "newest": Model("stream", ("history.supervise=newest", "train.batch=32")),
    "causal": Model("stream", ("history.causal_units=true",)),
    "fixed-gaps": Model("stream", ("history.jitter=0",)),
    "flow": Model("temporal_flow"),
    "no-flow-loss": Model("temporal_flow", NO_FLOW_LOSS),
    "raw-frames": Model("temporal_flow", ("history={kind: temporal_flow, queries: false}",)),
    "q8": Model("temporal_flow", ("history.offsets=[8]", "label.intervals=[8, 15]")),
    "q15": Model("temporal_flow", ("history.offsets=[15]", "label.intervals=[8, 15]")),
    "few-flow": Model("temporal_flow", (), "few"),
    "few-no-flow-loss": Model("temporal_flow", NO_FLOW_LOSS, "few"),
    "distractors-flow": Model("temporal_flow", (), "distractors"),
    "distractors-no-flow-loss": Model("temporal_flow", NO_FLOW_LOSS, "distractors"),
}

VARIANTS = {
    "flush": "eval.settings=[history.cache=flush]",
    "three-frames": "eval.settings=[history.frames=3]",
    "one-frame": "eval.settings=[history.frames=1]",
    "jittered": "eval.jitter=2",
    "removed": "eval.intervention=removed",
    "swapped": "eval.intervention=swapped",
}

TABLES = {
    "The demo's policies, run in other ways": [
        Row("Single frame", "none"),
        Row("StreamPI, T = 5, `slide`", "stream"),
        Row("StreamPI, `flush`", "stream", "flush"),
        Row("StreamPI, run at T = 3", "stream", "three-frames"),
        Row("StreamPI, run at T = 1", "stream", "one-frame"),
        Row("TemporalFlow", "temporal_flow"),
        Row("TemporalFlow, history removed", "temporal_flow", "removed"),
        Row("TemporalFlow, history swapped", "temporal_flow", "swapped"),
    ],
    "Short runs: supervision and the flow loss": [
        Row("StreamPI, every unit supervised", "every-unit"),
        Row("StreamPI, newest unit supervised", "newest"),
        Row("TemporalFlow", "flow"),
        Row("TemporalFlow, no flow loss", "no-flow-loss"),
        Row("Single frame", "single-frame"),
        Row("20 demonstrations a task", "few-flow"),
        Row("20 demonstrations a task, no flow loss", "few-no-flow-loss"),
        Row("Distractors", "distractors-flow"),
        Row("Distractors, no flow loss", "distractors-no-flow-loss"),
    ],
    "Short runs: the papers' other ablations": [
        Row("StreamPI, random gaps, jittered timing", "every-unit", "jittered"),
        Row("StreamPI, fixed gaps, jittered timing", "fixed-gaps", "jittered"),
        Row("StreamPI, fixed gaps", "fixed-gaps"),
        Row("StreamPI, causal attention inside a unit", "causal"),
        Row("TemporalFlow, raw extra frames", "raw-frames"),
        Row("TemporalFlow, Q8 only", "q8"),
        Row("TemporalFlow, Q15 only", "q15"),
    ],
}


@dataclass(frozen=True)
class Study:
    program: Path
    folder: Path

    def tvla(self, arguments: list[str | Path], settings: list[str]) -> float:
        """Returns the processor seconds that the command took."""
        command = [self.program, *arguments, *(word for setting in settings for word in ("--set", setting))]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def trained(self, model: str, seed: int) -> Path:
        return self.folder / (f"demo-{seed}" if model in KINDS else f"seed-{seed}") / model

    def results(self, row: Row, seed: int) -> Any:
        file = self.trained(row.model, seed) / row.variant / "eval/results.json"
        return json.loads(file.read_text()) if file.exists() else None

    def run_demo(self, kind: str, seed: int) -> tuple[Path, list[str]]:
        """Returns the job's file and its settings."""
        output = self.trained(kind, seed)
        if self.results(Row("", kind), seed) is None:
            self.tvla(["demo", "--out", output.parent], [f"seed={seed}"])
        return output.with_suffix(".yaml"), ["eval.tasks=[sequence, cue]"]

    def train(self, name: str, seed: int) -> tuple[Path, list[str]]:
        """Returns the job's file and its settings. All seeds share a dataset and its labels."""
        model = MODELS[name]
        data = self.folder / "data" / model.dataset
        data.parent.mkdir(parents=True, exist_ok=True)
        with data.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)  # against a script that is running other seeds
            if not (data / "ready").exists():
                self.tvla(["demo", "--out", data], [*DATASETS[model.dataset], *SHORT_RUN, "run=[]"])
                self.tvla(["label", data / "temporal_flow.yaml"], [])
                (data / "ready").touch()

        job, output = data / f"{model.kind}.yaml", self.trained(name, seed)
        settings = [*model.settings, f"seed={seed}", f"output={output}"]
        if not (output / "seconds").exists():
            output.mkdir(parents=True, exist_ok=True)
            if not (output / "labels").is_symlink():
                (output / "labels").symlink_to(data / "temporal_flow/labels")
            # An interrupted run starts again, so that its time is that of the whole run.
            seconds = self.tvla(["train", job], [*settings, "train.restart=true"])
            (output / "seconds").write_text(f"{seconds:.1f}\n")
        return job, settings

    def measure(self, row: Row, seed: int) -> None:
        job, settings = (self.run_demo if row.model in KINDS else self.train)(row.model, seed)
        if row.variant:
            trained = self.trained(row.model, seed)
            settings += [f"output={trained / row.variant}", f"eval.bundle={trained / 'bundle'}"]
            settings += ["eval.samples=0", "eval.clips=0", VARIANTS[row.variant]]
        if self.results(row, seed) is None:
            self.tvla(["eval", job], settings)

    def success_line(self, row: Row) -> dict[str, str]:
        runs = {
            seed: [task for task in run["closed_loop"]["tasks"] if task["needs_memory"]]
            for seed in SEEDS
            if (run := self.results(row, seed))
        }
        if not runs:
            return {"": row.title, "Success, %": "not run"}
        by_seed = [percent(tasks) for tasks in runs.values()]
        line = {"": row.title, "Success, %": mean_with_interval(by_seed)}
        line["By seed"] = ", ".join(f"{value:.1f}" for value in by_seed)
        for same_task in zip(*runs.values(), strict=True):
            line[f"`{same_task[0]['task']}`"] = f"{percent(same_task):.0f}"
        if row.model in MODELS:
            seconds = [float((self.trained(row.model, seed) / "seconds").read_text()) for seed in runs]
            line["Training, s"] = f"{statistics.mean(seconds):.0f}"
        return line

    def loss_line(self, title: str, model: str) -> dict[str, str]:
        runs = [run["offline"]["actions"] for seed in SEEDS if (run := self.results(Row("", model), seed))]
        line = {"": title}
        for history in ("intact", "removed", "swapped"):
            line[history] = mean_with_interval([run[history]["loss"] for run in runs], 3) if runs else "not run"
        return line


def percent(tasks: Sequence[Any]) -> float:
    return float(100 * sum(task["successes"] for task in tasks) / sum(task["episodes"] for task in tasks))


def mean_with_interval(values: list[float], digits: int = 1) -> str:
    """Student's 95% interval over seeds, which holds the luck of training as well as that of the episodes."""
    mean = f"{statistics.mean(values):.{digits}f}"
    if len(values) < len(SEEDS):
        return f"{mean} ({len(values)} of {len(SEEDS)} seeds)"
    student_for_three = 4.303
    return f"{mean} ± {student_for_three * statistics.stdev(values) / math.sqrt(len(values)):.{digits}f}"


def print_table(title: str, lines: list[dict[str, str]]) -> None:
    heading = list({key: None for line in lines for key in line})
    print(f"### {title}\n")
    for cells in [heading, ["---"] * len(heading), *([line.get(key, "") for key in heading] for line in lines)]:
        print("| " + " | ".join(cells) + " |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs/study"))
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/bin/tvla")
    parser.add_argument(
        "--seeds", type=int, nargs="+", choices=SEEDS, default=SEEDS, help="only these, to share the work"
    )
    parser.add_argument("--table", action="store_true", help="run nothing")
    arguments = parser.parse_args()
    study = Study(arguments.program.resolve(), arguments.out.resolve())

    for rows in [] if arguments.table else TABLES.values():
        for row in rows:
            for seed in arguments.seeds:
                print(f"{row.title}, seed {seed}", file=sys.stderr)
                study.measure(row, seed)

    for title, rows in TABLES.items():
        print_table(title, [study.success_line(row) for row in rows])
    print_table(
        "Flow-matching loss on held-out demonstrations, by treatment of the history",
        [
            study.loss_line("The demo's TemporalFlow", "temporal_flow"),
            study.loss_line("Short run", "flow"),
            study.loss_line("Short run, no flow loss", "no-flow-loss"),
            study.loss_line("Short run, raw extra frames", "raw-frames"),
        ],
    )


if __name__ == "__main__":
    main()
