"""What serving adds to a call: the client's round trip, less the policy's own time.

Start `tvla serve` with a policy that has no history. Needs `pip install openpi-client`.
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
    parser.add_argument("--size", type=int, nargs=2, default=[224, 224], metavar=("WIDTH", "HEIGHT"))
    parser.add_argument("--planar-floats", action="store_true", help="as LeRobot holds an image")
    arguments = parser.parse_args()
    client = WebsocketClientPolicy("127.0.0.1", arguments.port)
    policy = json.loads(client.get_server_metadata()["tvla"])
    pixels = np.random.default_rng(0).integers(0, 256, (*reversed(arguments.size), 3), np.uint8)
    image = np.ascontiguousarray(pixels.transpose(2, 0, 1) / 255, np.float32) if arguments.planar_floats else pixels
    request = {camera["name"]: image for camera in policy["cameras"]}
    request |= {"state": np.zeros(len(policy["state"])), "prompt": "a"}
    added, in_server = [], []
    for _ in range(arguments.calls):
        start = time.perf_counter()
        reply = client.infer(request)
        added.append(1000 * (time.perf_counter() - start) - reply["policy_timing"]["infer_ms"])
        in_server.append(reply["server_timing"]["infer_ms"] - reply["policy_timing"]["infer_ms"])
    result = {"median_ms": np.median(added), "p99_ms": np.percentile(added, 99), "decoding_ms": np.median(in_server)}
    print(json.dumps(result))


if __name__ == "__main__":
    main()
