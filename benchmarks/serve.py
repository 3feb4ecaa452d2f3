"""What serving adds to a call with two 224 x 224 images: the client's round trip, less the policy's own time.

Start `tvla serve` with a LIBERO policy that has no history. Needs `pip install openpi-client`.
"""

import argparse
import json
import time

import numpy as np
from openpi_client.websocket_client_policy import WebsocketClientPolicy


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, default=8000)
    parser.add_argument("--calls", type=int, default=300)
    arguments = parser.parse_args()
    client = WebsocketClientPolicy("127.0.0.1", arguments.port)
    base, wrist = np.random.default_rng(0).integers(0, 256, (2, 224, 224, 3), np.uint8)
    request = {"observation/image": base, "observation/wrist_image": wrist, "state": np.zeros(8), "prompt": "go"}
    added = []
    for _ in range(arguments.calls):
        start = time.perf_counter()
        reply = client.infer(request)
        added.append(1000 * (time.perf_counter() - start) - reply["policy_timing"]["infer_ms"])
    print(json.dumps({"median_ms": np.median(added), "p99_ms": np.percentile(added, 99)}))


if __name__ == "__main__":
    main()
