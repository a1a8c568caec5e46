"""One rank of a step's collectives and AdamW in PyTorch over gloo. Rank 0 prints its best seconds.

Usage: mpirun -np N python gloo_step.py CALLS_JSON RENDEZVOUS_FILE
"""

import json
import os
import sys
import time
from pathlib import Path

import torch
import torch.distributed as dist

STEPS = 4


def main() -> None:
    calls = json.loads(Path(sys.argv[1]).read_text())
    rank = int(os.environ["OMPI_COMM_WORLD_RANK"])
    world = int(os.environ["OMPI_COMM_WORLD_SIZE"])
    os.environ["GLOO_SOCKET_IFNAME"] = "lo"
    torch.set_num_threads(1)
    dist.init_process_group("gloo", f"file://{sys.argv[2]}", rank=rank, world_size=world)

    # Every buffer is made beforehand, so that no step pays for fresh pages.
    sizes = {size for call in calls for size in (call["numel_in"], call["numel_out"])}
    buffers = {size: torch.rand(size) for size in sizes}
    shards = [torch.rand(call["numel_out"]) for call in calls if call["op"] == "reduce_scatter"]
    for shard in shards:
        shard.grad = torch.empty_like(shard)
    optimizer = torch.optim.AdamW(shards, fused=True)  # its fastest on a CPU

    def step() -> float:
        gradients = (shard.grad for shard in shards)
        dist.barrier()
        start = time.perf_counter()
        for call in calls:
            if call["op"] == "all_gather":
                dist.all_gather_into_tensor(buffers[call["numel_out"]], buffers[call["numel_in"]])
            else:
                dist.reduce_scatter_tensor(next(gradients), buffers[call["numel_in"]])
        optimizer.step()
        dist.barrier()
        return time.perf_counter() - start

    best = min(step() for _ in range(STEPS))
    if rank == 0:
        sys.stdout.write(f"{best}\n")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
