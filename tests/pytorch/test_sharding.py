"""DTensors, on four processes that talk over the loopback interface."""

import json
import os
import socket
import subprocess
import sys
from pathlib import Path

from torch.distributed.tensor import Partial, Replicate, Shard

R, S0, S1, P = Replicate(), Shard(0), Shard(1), Partial()

# The placements of the result and of each gradient, and the collectives of both passes.
EXPECTED = {
    "pointwise": ([S0], [[S0], [S0]], 0),
    "uneven": ([S1], [[S1], [S1]], 0),
    "broadcast": ([S0], [[S0], [P]], 0),
    "fewer dims": ([S1], [[S1], [S0]], 0),
    "beside a replica": ([S0], [[S0], [S0]], 0),
    "number": ([S1], [[S1]], 0),
    "replicas": ([R], [[R], [R]], 0),
    "partial": ([R], [[R]], 2),
    "several results": ([S1], [[S1]], 0),
    "misleading name": ([S1], None, 0),
    "rowwise": ([S0], [[S0], [P]], 0),
    "cut rows": ([R], [[R]], 2),
    "dropped dim": ([S0], [[S1]], 0),
    "kept dim": ([S1], [[S1]], 0),
    "view": ([S0], [[S0]], 0),
    "per-row input": ([S0], [[S0]], 0),
    "composed": ([S0], [[S0], [S0]], 0),
    "mutating": ([S0], [[S0], [S0]], 0),
    "mutating, no grad": ([S1], None, 0),
    "inference": ([S1], None, 0),
    "mesh of two dims": ([S0, S1], [[S0, S1], [P, P]], 0),
    "compiled": ([S0], [[S0], [P]], 0),
}


def test_placements_values_and_collectives(lib, tmp_path):
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    variables = {"GLOO_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
    command = [sys.executable, Path(__file__).with_name("sharded_worker.py"), tmp_path / "store"]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, timeout=600)
    assert done.returncode == 0, done.stderr.decode()
    reports = json.loads(done.stdout.splitlines()[-1])
    assert [report.keys() for report in reports] == [EXPECTED.keys()] * 4
    for name, (result, gradients, collectives) in EXPECTED.items():
        expected = {"result": str(tuple(result)), "collectives": collectives}
        if gradients:
            expected["gradients"] = [str(tuple(placements)) for placements in gradients]
        for report in reports:
            assert report[name] == expected, f"{name}: {report[name]}"
