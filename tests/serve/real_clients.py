"""Runs the unmodified `openpi-client` and `vla-eval` packages against `tvla serve`, on loopback.

Needs `pip install openpi-client vla-eval safetensors`; `--libero` also needs the LIBERO simulator and its assets.
"""

import argparse
import asyncio
import re
import signal
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import numpy as np
from openpi_client.websocket_client_policy import WebsocketClientPolicy
from safetensors import safe_open
from vla_eval.connection import Connection
from vla_eval.runners.sync_runner import SyncEpisodeRunner

ROOT = Path(__file__).resolve().parents[2]
PROGRAM = ROOT / "build/bin/tvla"
GOLDEN = ROOT / "tests/golden"
CAMERAS = ("observation/image", "observation/wrist_image")


@contextmanager
def served(case, *settings):
    with tempfile.TemporaryDirectory() as folder:
        source = [GOLDEN / case / "checkpoint", "--tokenizer", GOLDEN / "tokenizer.model", "--preset", "pi05_libero"]
        overrides = [word for setting in settings for word in ("--set", setting)]
        subprocess.run([PROGRAM, "import", *source, "--out", folder, *overrides], check=True, capture_output=True)
        command = [PROGRAM, "serve", folder, "--port", "0", "--precision", "fp32", "--threads", "1"]
        with subprocess.Popen(command, stderr=subprocess.PIPE, stdout=subprocess.DEVNULL, text=True) as server:
            try:
                yield next(int(found[1]) for line in server.stderr if (found := re.search(r"ready .* (\d+)", line)))
            finally:
                server.send_signal(signal.SIGTERM)
                server.communicate()
        assert server.returncode == 0


def recorded(case):
    """The case's requests, and the actions that the reference implementation gave."""
    calls = safe_open(GOLDEN / case / "observations.safetensors", "np")
    keys = {camera: f"images.{camera}" for camera in CAMERAS} | {"observation/state": "state", "noise": "noise"}
    expected = safe_open(GOLDEN / case / "expected.safetensors", "np").get_tensor("actions")
    requests = [{key: calls.get_tensor(name)[call] for key, name in keys.items()} for call in range(len(expected))]
    return [request | {"prompt": calls.metadata()["task"]} for request in requests], expected


def play(port, requests):
    client = WebsocketClientPolicy("127.0.0.1", port)
    return np.stack([client.infer(request)["actions"] for request in requests])


def check_reference(port, requests, expected):
    error = np.abs(play(port, requests + requests) - np.concatenate([expected, expected])).max()
    print(f"openpi-client, two episodes: {error:.1e} from the reference")
    assert error < 1e-3  # what tests/golden/README.md allows these cases


def check_eight_clients(port, requests):
    scripts = [[request | {"prompt": f"task {client}", "noise": None} for request in requests] for client in range(8)]
    alone = [play(port, script) for script in scripts]
    with ThreadPoolExecutor(8) as pool:
        together = list(pool.map(lambda script: play(port, script), scripts))
    assert np.array_equal(alone, together) and not np.array_equal(alone[0], alone[1])
    print("eight clients at once: identical to each alone")


async def check_harness(port, requests):
    """The harness sends PNG and gets one action a frame; five of them are a chunk's first rows."""
    request = requests[0] | {"noise": None}
    chunk = play(port, [request])[0]
    images = {"agentview": request[CAMERAS[0]], "wrist": request[CAMERAS[1]]}
    observation = {"images": images, "states": request["observation/state"], "task_description": request["prompt"]}
    async with Connection(f"ws://127.0.0.1:{port}") as connection:
        await connection.start_episode({"task": {}})
        actions = [(await connection.act(observation))["actions"] for _ in range(5)]
        await connection.end_episode({})
    assert np.array_equal(actions, chunk[:5])
    print("vla-eval: the same actions as openpi-client")


async def check_libero(port, steps):
    from vla_eval.benchmarks.libero.benchmark import LIBEROBenchmark

    async with Connection(f"ws://127.0.0.1:{port}") as connection:
        benchmark = LIBEROBenchmark(**connection.server_info["observation_params"])
        task = benchmark.get_tasks()[0]
        for episode in range(2):
            result = await SyncEpisodeRunner().run_episode(
                benchmark, task | {"episode_idx": episode}, connection, max_steps=steps
            )
            print(f"vla-eval in LIBERO: {result}")

    client = WebsocketClientPolicy("127.0.0.1", port)
    for episode in range(2):
        raw = benchmark.reset(task | {"episode_idx": episode})
        for frame in range(steps):
            if frame % 5 == 0:
                seen = benchmark.make_obs(raw, task)
                request = dict(zip(CAMERAS, seen["images"].values(), strict=True))
                request |= {"observation/state": seen["states"], "prompt": task["name"], "step": frame // 5}
                chunk = client.infer(request)["actions"]
            raw = benchmark.step({"actions": chunk[frame % 5]}).obs
        print(f"openpi-client in LIBERO: {steps} steps")
    benchmark.cleanup()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--libero", type=int, metavar="STEPS", help="also play episodes of this length")
    arguments = parser.parse_args()
    with served("openpi_libero") as port:
        requests, expected = recorded("openpi_libero")
        check_reference(port, requests, expected)
        asyncio.run(check_harness(port, requests))
    with served("streampi", "history.kind=stream", "history.frames=3", "history.cache=flush") as port:
        requests, expected = recorded("streampi")
        requests = [request | {"step": step} for step, request in enumerate(requests)]
        check_reference(port, requests, expected)
        check_eight_clients(port, requests)
        if arguments.libero:
            asyncio.run(check_libero(port, arguments.libero))
