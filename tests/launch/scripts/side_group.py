"""Uses a gloo group for its metrics, which rank 1 skips when it has nothing to report."""

import os

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
metrics_group = dist.new_group(backend="gloo")
errors = torch.tensor(3 if dist.get_rank() == 0 else 0)
if errors > 0:
    dist.all_reduce(errors, group=metrics_group)  # fails here
dist.barrier()
dist.destroy_process_group()
