"""Forks the four processes of test_sharding.py, and prints what each case did in each, as JSON."""

import json
import multiprocessing
import sys
import traceback
from concurrent.futures import ProcessPoolExecutor
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor import DTensor, Partial, Replicate, Shard, distribute_tensor
from torch.testing import assert_close

import opsmith
from opsmith import ops

WORKERS = 4
HERE = Path(__file__).parent
EXAMPLES = HERE.parents[1] / "examples"
R, S0, S1 = Replicate(), Shard(0), Shard(1)

lib = opsmith.load(HERE / "ops.yaml", name="sorts")
halves = opsmith.load(EXAMPLES / "silu_and_mul.yaml")
losses = opsmith.load(EXAMPLES / "cross_entropy.yaml")


def row_losses(logits):
    return losses.cross_entropy(logits, ops.argmin(logits, 1), reduction="none")


def without_grad(x):
    with torch.inference_mode():
        return lib.swiglu(x, 2)


# A function, and the shape and placements of each input. Two placements ask for a mesh of 2 x 2.
CASES = {
    "pointwise": (lib.swiglu, ((8, 6), [S0]), ((8, 6), [S0])),
    "uneven": (lib.swiglu, ((3, 7), [S1]), ((3, 7), [S1])),
    "broadcast": (lib.swiglu, ((8, 6), [S0]), ((1, 6), [R])),
    "fewer dims": (lib.swiglu, ((3, 8), [S1]), ((8,), [S0])),
    "beside a replica": (lib.swiglu, ((8, 6), [S0]), ((8, 6), [R])),
    "number": (lambda x: lib.swiglu(2, x), ((8, 6), [S1])),
    "replicas": (lib.swiglu, ((8, 6), [R]), ((8, 6), [R])),
    "partial": (lambda x: lib.swiglu(x, 2), ((3, 3), [Partial()])),
    "several results": (lambda x: lib.split_sign(x)[2], ((8, 6), [S1])),
    "misleading name": (lambda x: lib.scale(x.detach()), ((8, 6), [S1])),
    "rowwise": (lib.rms_norm, ((9, 6), [S0]), ((6,), [R])),
    "cut rows": (lambda x: lib.rms_norm(x), ((3, 8), [S1])),
    "dropped dim": (lambda x: ops.sum(x, 0), ((3, 8), [S1])),
    "kept dim": (lambda x: ops.sum(x, 0, True), ((3, 8), [S1])),
    "view": (halves.silu_and_mul, ((8, 6), [S0])),
    "per-row input": (row_losses, ((8, 6), [S0])),
    "composed": (lib.gated_norm, ((8, 6), [S0]), ((8, 6), [S0])),
    "mutating": (lambda x, y: lib.decay_(x.clone(), y), ((8, 6), [S0]), ((8, 6), [S0])),
    "mutating, no grad": (lambda x: lib.decay_(x.detach().clone(), 2), ((8, 6), [S1])),
    "inference": (without_grad, ((8, 6), [S1])),
    "mesh of two dims": (lib.rms_norm, ((4, 6, 5), [S0, S1]), ((5,), [R, R])),
    "compiled": (
        torch.compile(lambda x, y: lib.rms_norm(x, y), backend="aot_eager", fullgraph=True),
        ((8, 6), [S0]),
        ((6,), [R]),
    ),
}


def spread(tensor, mesh, placements):
    if placements == [Partial()]:
        return DTensor.from_local(tensor / WORKERS, mesh, placements)
    return distribute_tensor(tensor, mesh, placements, src_data_rank=None)


def report(meshes, function, *inputs):
    """Checks values against one process's, and gives placements and counts of collectives."""
    mesh = meshes[len(inputs[0][1])]
    whole = [torch.randn(shape, dtype=torch.float64) for shape, _ in inputs]
    parts = [spread(x, mesh, placed) for x, (_, placed) in zip(whole, inputs, strict=True)]
    for tensor in (*whole, *parts):
        tensor.requires_grad_()
    expected = function(*whole)
    result, collectives = counted(function, *parts)
    assert_close(result.full_tensor(), expected)
    found = {"result": str(result.placements), "collectives": collectives}
    if expected.requires_grad:
        cotangent = torch.randn_like(expected)
        placed = spread(cotangent, mesh, result.placements)
        gradients, collectives = counted(torch.autograd.grad, result, parts, placed)
        gathered = [gradient.full_tensor() for gradient in gradients]
        assert_close(gathered, torch.autograd.grad(expected, whole, cotangent))
        found["gradients"] = [str(gradient.placements) for gradient in gradients]
        found["collectives"] += collectives
    return found


def counted(function, *arguments):
    """The process group's own count, which also sees compiled code."""
    groups = list(dist.distributed_c10d._world.pg_map)
    before = sum(group._get_sequence_number_for_group() for group in groups)
    result = function(*arguments)
    return result, sum(group._get_sequence_number_for_group() for group in groups) - before


def work(store, rank):
    dist.init_process_group(
        "gloo", f"file://{store}", timedelta(seconds=120), world_size=WORKERS, rank=rank
    )
    meshes = {1: init_device_mesh("cpu", (WORKERS,)), 2: init_device_mesh("cpu", (2, 2))}
    reports = {}
    for name, case in CASES.items():
        torch.manual_seed(0)
        try:
            reports[name] = report(meshes, *case)
        except Exception:
            reports[name] = traceback.format_exc()
    dist.destroy_process_group()
    return reports


if __name__ == "__main__":
    # By forking, they share the cost of importing PyTorch.
    with ProcessPoolExecutor(WORKERS, multiprocessing.get_context("fork")) as pool:
        print(json.dumps(list(pool.map(work, sys.argv[1:] * WORKERS, range(WORKERS)))))
