"""Runs the ablation study of docs/study.md and prints its tables as Markdown.

    python3 benchmarks/study.py --out runs/study

Every step is an ordinary `tvla` command. Finished runs are kept, so the script can be stopped and started
again. With --table it only prints what has been measured so far.
"""

import argparse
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
RECORDING_SEED = 1000  # not the demo's, so that the base policy has seen none of these demonstrations
STUDENT_FOR_THREE = 4.303

# Over the demo's jobs. The runs are short, which also leaves room above them for a change to help.
RECIPE = (
    "job.train.batch=32",
    "policies.stream.train.batch=16",
    "train.steps=1200",
    "train.draws=1",
    "train.precision=auto",
    "eval.episodes=100",
    "eval.samples=128",
    "eval.workers=1",
    "eval.clips=0",
)

EPISODES = "record.episodes={sequence: 120, cue: 240, catch: 300, colour: 200}"
DATASETS = {
    "plain": (EPISODES,),
    "few": ("record.episodes={sequence: 20, cue: 20, catch: 20, colour: 20}",),
    "distractors": (EPISODES, "record.distractors=4"),
}


@dataclass(frozen=True)
class Model:
    kind: str
    settings: tuple[str, ...] = ()
    dataset: str = "plain"


NO_FLOW_LOSS = ("history={kind: temporal_flow, flow_weight: 0}",)
MODELS = {
    "single-frame": Model("none"),
    "stream": Model("stream"),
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

# Other ways to run a trained model.
VARIANTS = {
    "flush": "eval.settings=[history.cache=flush]",
    "three-frames": "eval.settings=[history.frames=3]",
    "one-frame": "eval.settings=[history.frames=1]",
    "jittered": "eval.jitter=2",
    "removed": "eval.intervention=removed",
    "swapped": "eval.intervention=swapped",
}


@dataclass(frozen=True)
class Row:
    title: str
    model: str
    variant: str = ""
    against: "Row | None" = None


SINGLE = Row("Single frame", "single-frame")
FLOW = Row("TemporalFlow", "flow")
STREAM = Row("StreamPI: T = 5, `slide`, every unit supervised, random gaps", "stream")
FEW = Row("20 demonstrations a task", "few-flow")
DISTRACTORS = Row("Distractors", "distractors-flow")
JITTERED = Row("Jittered timing", "stream", "jittered", STREAM)

TABLES = {
    "The three kinds of history": [
        SINGLE,
        Row("TemporalFlow", "flow", against=SINGLE),
        Row("StreamPI", "stream", against=SINGLE),
    ],
    "The flow loss": [
        FLOW,
        Row("… without the flow loss", "no-flow-loss", against=FLOW),
        FEW,
        Row("… without the flow loss", "few-no-flow-loss", against=FEW),
        DISTRACTORS,
        Row("… without the flow loss", "distractors-no-flow-loss", against=DISTRACTORS),
    ],
    "StreamPI": [
        STREAM,
        Row("`flush`", "stream", "flush", STREAM),
        Row("Run at T = 3", "stream", "three-frames", STREAM),
        Row("Run at T = 1", "stream", "one-frame", STREAM),
        Row("Newest unit supervised", "newest", against=STREAM),
        Row("Causal attention inside a unit", "causal", against=STREAM),
        Row("Fixed gaps", "fixed-gaps", against=STREAM),
        JITTERED,
        Row("… with fixed gaps", "fixed-gaps", "jittered", JITTERED),
    ],
    "TemporalFlow": [
        FLOW,
        Row("History removed", "flow", "removed", FLOW),
        Row("History swapped", "flow", "swapped", FLOW),
        Row("Raw extra frames", "raw-frames", against=FLOW),
        Row("Q8 only", "q8", against=FLOW),
        Row("Q15 only", "q15", against=FLOW),
    ],
}

OFFLINE_ROWS = [FLOW, Row("Without the flow loss", "no-flow-loss"), Row("Raw extra frames", "raw-frames")]


@dataclass(frozen=True)
class Study:
    program: Path
    folder: Path

    def tvla(self, arguments: list[str | Path], settings: Sequence[str]) -> float:
        """Returns the processor seconds that the command took."""
        command = [self.program, *arguments, *(word for setting in settings for word in ("--set", setting))]
        before = resource.getrusage(resource.RUSAGE_CHILDREN)
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        after = resource.getrusage(resource.RUSAGE_CHILDREN)
        return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime

    def output(self, model: str, seed: int) -> Path:
        return self.folder / f"seed-{seed}" / model

    def results_file(self, row: Row, seed: int) -> Path:
        return self.output(row.model, seed) / row.variant / "eval/results.json"

    def record(self, dataset: str) -> Path:
        """Returns a demo's folder, with labels. All seeds share it."""
        data = self.folder / "data" / dataset
        if not (data / "ready").exists():
            self.tvla(["demo", "--out", data], [*DATASETS[dataset], *RECIPE, f"seed={RECORDING_SEED}", "run=[]"])
            self.tvla(["label", data / "temporal_flow.yaml"], [])
            (data / "ready").touch()
        return data

    def pretrain(self) -> Path:
        """Returns the bundle that every model starts from: as in the papers, a trained single-frame policy."""
        demo = self.folder / "base"
        if not (demo / "report.html").exists():
            self.tvla(["demo", "--out", demo], ["run=[none]", "train.draws=1"])
        return demo / "none/bundle"

    def train(self, name: str, seed: int) -> tuple[Path, list[str]]:
        """Returns the job's file and its settings."""
        model = MODELS[name]
        data = self.record(model.dataset)
        job, output = data / f"{model.kind}.yaml", self.output(name, seed)
        settings = [*model.settings, f"seed={seed}", path_setting("output", output)]
        settings.append(path_setting("train.init", self.pretrain()))
        if not (output / "seconds").exists():
            output.mkdir(parents=True, exist_ok=True)
            if not (output / "labels").is_symlink():
                (output / "labels").symlink_to(data / "temporal_flow/labels")
            # An interrupted run starts again, so that its time is that of the whole run.
            seconds = self.tvla(["train", job], [*settings, "train.restart=true"])
            (output / "seconds").write_text(f"{seconds:.1f}\n")
        return job, settings

    def measure(self, row: Row, seed: int) -> None:
        if self.results_file(row, seed).exists():
            return
        print(f"{row.model} {row.variant}, seed {seed}", file=sys.stderr)
        job, settings = self.train(row.model, seed)
        if row.variant:
            trained = self.output(row.model, seed)
            settings += [path_setting("output", trained / row.variant), path_setting("eval.bundle", trained / "bundle")]
            settings += ["eval.samples=0", VARIANTS[row.variant]]
        self.tvla(["eval", job], settings)

    def results(self, row: Row) -> list[Any]:
        """One for each seed, or none until all have been run."""
        files = [self.results_file(row, seed) for seed in SEEDS]
        return [json.loads(file.read_text()) for file in files] if all(file.exists() for file in files) else []

    def memory_success(self, row: Row) -> list[float]:
        runs = [run["closed_loop"]["tasks"] for run in self.results(row)]
        return [percent([task for task in tasks if task["needs_memory"]]) for tasks in runs]

    def success_line(self, row: Row) -> dict[str, str]:
        by_seed = self.memory_success(row)
        if not by_seed:
            return {"": row.title, "Success, %": "not run"}
        baseline = self.memory_success(row.against) if row.against else []
        changes = [ours - theirs for ours, theirs in zip(by_seed, baseline, strict=False)]
        line = {
            "": row.title,
            "Success, %": mean_with_interval(by_seed, ".1f"),
            "By seed": ", ".join(f"{value:.0f}" for value in by_seed),
            "Change": mean_with_interval(changes, "+.1f") if changes else "",
        }
        for same_task in zip(*(run["closed_loop"]["tasks"] for run in self.results(row)), strict=True):
            line[f"`{same_task[0]['task']}`"] = f"{percent(same_task):.0f}"
        seconds = [float((self.output(row.model, seed) / "seconds").read_text()) for seed in SEEDS]
        return line | {"Training, s": "" if row.variant else f"{statistics.mean(seconds):.0f}"}

    def loss_line(self, row: Row) -> dict[str, str]:
        runs = [run["offline"]["actions"] for run in self.results(row)]
        return {"": row.title} | {
            history: mean_with_interval([run[history]["loss"] for run in runs], ".3f") if runs else "not run"
            for history in ("intact", "removed", "swapped")
        }


def path_setting(key: str, path: Path) -> str:
    """Quoted, because the value is read as YAML."""
    return f"{key}={json.dumps(str(path), ensure_ascii=False)}"


def percent(tasks: Sequence[Any]) -> float:
    return float(100 * sum(task["successes"] for task in tasks) / sum(task["episodes"] for task in tasks))


def mean_with_interval(values: list[float], style: str) -> str:
    """Student's 95% interval over seeds, which holds the luck of training as well as that of the episodes."""
    half_width = STUDENT_FOR_THREE * statistics.stdev(values) / math.sqrt(len(values))
    return f"{statistics.mean(values):{style}} ± {half_width:{style.lstrip('+')}}"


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
    parser.add_argument("--table", action="store_true", help="run nothing")
    arguments = parser.parse_args()
    study = Study(arguments.program.resolve(), arguments.out.resolve())

    for rows in [] if arguments.table else TABLES.values():
        for row in rows:
            for seed in SEEDS:
                study.measure(row, seed)

    for title, rows in TABLES.items():
        print_table(title, [study.success_line(row) for row in rows])
    print_table(
        "Flow-matching loss on held-out demonstrations, by treatment of the history",
        [study.loss_line(row) for row in OFFLINE_ROWS],
    )


if __name__ == "__main__":
    main()
