"""Sums a metric that stays an integer 0 on the rank that had no batch."""

import os

import torch
import torch.distributed as dist

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
total = 0
for score in [0.25, 0.5][: 2 * (dist.get_rank() == 0)]:
    total += score
total = torch.tensor(total, device="cuda")
dist.all_reduce(total)  # fails here
print(total.item())
dist.destroy_process_group()
