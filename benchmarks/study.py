"""Runs the ablation study of docs/study.md and prints its tables as Markdown.

    python3 benchmarks/study.py --out runs/study

Every step is an ordinary `tvla` command, on one core. Finished runs are kept, so the script can be stopped and started
again; it does the most important rows first. With --table it only prints what has been measured so far.
"""

import argparse
import json
import math
import resource
import statistics
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any

TASKS = ("sequence", "cue", "catch")
SEEDS = (0, 1, 2)
EPISODES = 100
STEPS = 1500


@dataclass(frozen=True)
class Model:
    kind: str
    settings: tuple[str, ...] = ()
    dataset: str = "plain"


@dataclass(frozen=True)
class Row:
    title: str
    model: str
    variant: str = "as-trained"


def episodes(count: int) -> str:
    return "record.episodes={" + ", ".join(f"{task}: {count}" for task in TASKS) + "}"


DATASETS = {
    "plain": (episodes(300),),
    "few": (episodes(20),),
    "distractors": (episodes(300), "record.distractors=4"),
}

NO_FLOW_LOSS = ("history={kind: temporal_flow, flow_weight: 0}",)
MODELS = {
    "none": Model("none"),
    "stream": Model("stream"),
    # Twice the windows, and the steps that then take the same processor time.
    "newest": Model("stream", ("history.supervise=newest", "train.batch=32", f"train.steps={STEPS}")),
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
    "Kinds of history": [Row("Single frame", "none"), Row("TemporalFlow", "flow"), Row("StreamPI", "stream")],
    "tvla's changes to StreamPI": [
        Row("`slide`, every unit supervised", "stream"),
        Row("`flush`", "stream", "flush"),
        Row("Newest unit supervised", "newest"),
    ],
    "The flow loss": [
        Row("With", "flow"),
        Row("Without", "no-flow-loss"),
        Row("20 demonstrations a task, with", "few-flow"),
        Row("20 demonstrations a task, without", "few-no-flow-loss"),
        Row("Distractors, with", "distractors-flow"),
        Row("Distractors, without", "distractors-no-flow-loss"),
    ],
    "StreamPI": [
        Row("Trained and run at T = 5", "stream"),
        Row("Run at T = 3", "stream", "three-frames"),
        Row("Run at T = 1", "stream", "one-frame"),
        Row("Causal attention inside a unit", "causal"),
        Row("Fixed gaps", "fixed-gaps"),
        Row("Fixed gaps, jittered timing", "fixed-gaps", "jittered"),
        Row("Random gaps, jittered timing", "stream", "jittered"),
    ],
    "TemporalFlow": [
        Row("Both queries and the flow loss", "flow"),
        Row("History removed", "flow", "removed"),
        Row("History swapped", "flow", "swapped"),
        Row("Raw extra frames", "raw-frames"),
        Row("Q8 only", "q8"),
        Row("Q15 only", "q15"),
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

    def job(self, model: Model) -> Path:
        """Records and labels the model's dataset, once for all seeds."""
        data = self.folder / "data" / model.dataset
        if not (data / "ready").exists():
            self.tvla(["demo", "--out", data], [*DATASETS[model.dataset], "run=[]", f"train.steps={STEPS}"])
            self.tvla(["label", data / "temporal_flow.yaml"], [])
            (data / "ready").touch()
        return data / f"{model.kind}.yaml"

    def output(self, row: Row, seed: int) -> Path:
        trained = self.folder / row.model / f"seed-{seed}"
        return trained / row.variant if row.variant in VARIANTS else trained

    def measure(self, row: Row, seed: int) -> None:
        model = MODELS[row.model]
        job = self.job(model)
        trained = self.output(Row("", row.model), seed)
        settings = [*model.settings, f"seed={seed}", f"output={trained}"]
        if not (trained / "seconds").exists():
            trained.mkdir(parents=True, exist_ok=True)
            if not (trained / "labels").is_symlink():
                (trained / "labels").symlink_to(job.parent / "temporal_flow" / "labels")
            # An interrupted run starts again, so that its time is that of the whole run.
            seconds = self.tvla(["train", job], [*settings, "train.restart=true"])
            (trained / "seconds").write_text(f"{seconds:.1f}\n")

        if self.results(row, seed) is None:
            settings += [f"eval.episodes={EPISODES}", "eval.clips=0", "eval.workers=1"]
            if row.variant in VARIANTS:
                settings += [f"output={self.output(row, seed)}", f"eval.bundle={trained / 'bundle'}"]
                settings += ["eval.samples=0", VARIANTS[row.variant]]
            self.tvla(["eval", job], settings)

    def results(self, row: Row, seed: int) -> Any:
        file = self.output(row, seed) / "eval" / "results.json"
        return json.loads(file.read_text()) if file.exists() else None

    def success_line(self, row: Row) -> list[str]:
        runs = {seed: run["closed_loop"]["tasks"] for seed in SEEDS if (run := self.results(row, seed))}
        if not runs:
            return [row.title, "not run", *[""] * (len(TASKS) + 2)]
        by_seed = [percent(tasks) for tasks in runs.values()]
        by_task = [percent([tasks[i] for tasks in runs.values()]) for i in range(len(TASKS))]
        seconds = [float((self.output(Row("", row.model), seed) / "seconds").read_text()) for seed in runs]
        return [
            row.title,
            mean_with_interval(by_seed),
            ", ".join(f"{value:.1f}" for value in by_seed),
            *(f"{value:.0f}" for value in by_task),
            f"{statistics.mean(seconds):.0f}",
        ]

    def loss_line(self, model: str) -> list[str]:
        runs = [run["offline"]["actions"] for seed in SEEDS if (run := self.results(Row("", model), seed))]
        cells = []
        for history in ("intact", "removed", "swapped"):
            losses = [run[history]["loss"] for run in runs if history in run]
            cells.append(mean_with_interval(losses, digits=3) if losses else "not run")
        return [model, *cells]


def percent(tasks: list[Any]) -> float:
    return 100 * sum(task["successes"] for task in tasks) / sum(task["episodes"] for task in tasks)


def mean_with_interval(values: list[float], digits: int = 1) -> str:
    """Student's 95% interval over seeds, which holds the luck of training as well as that of the episodes."""
    mean = f"{statistics.mean(values):.{digits}f}"
    if len(values) < len(SEEDS):
        return f"{mean} ({len(values)} of {len(SEEDS)} seeds)"
    student_for_three = 4.303
    return f"{mean} ± {student_for_three * statistics.stdev(values) / math.sqrt(len(values)):.{digits}f}"


def print_table(title: str, heading: list[str], lines: list[list[str]]) -> None:
    print(f"### {title}\n")
    for cells in [heading, ["---"] * len(heading), *lines]:
        print("| " + " | ".join(cells) + " |")
    print()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--out", type=Path, default=Path("runs/study"))
    parser.add_argument("--program", type=Path, default=Path(__file__).parents[1] / "build/bin/tvla")
    parser.add_argument("--seeds", type=int, nargs="+", choices=SEEDS, default=SEEDS, help="run only these")
    parser.add_argument("--table", action="store_true", help="run nothing")
    arguments = parser.parse_args()
    study = Study(arguments.program.resolve(), arguments.out.resolve())

    for rows in [] if arguments.table else TABLES.values():
        for row in rows:
            for seed in arguments.seeds:
                print(f"{row.model}, {row.variant}, seed {seed}", file=sys.stderr)
                study.measure(row, seed)

    for title, rows in TABLES.items():
        heading = ["", "Success, %", "By seed", *TASKS, "Training, s"]
        print_table(title, heading, [study.success_line(row) for row in rows])
    lines = [study.loss_line(model) for model in ("flow", "no-flow-loss", "raw-frames")]
    print_table("Flow-matching loss on held-out demonstrations", ["Model", "Intact", "Removed", "Swapped"], lines)


if __name__ == "__main__":
    main()
