"""Rank 1 meets a record without a label, inside a `try` whose `finally` ends the group."""

import os

import torch
import torch.distributed as dist
from torch import nn


def train(records):
    model = nn.parallel.DistributedDataParallel(nn.Linear(16, 1).to(device))
    for record in records:
        target = record["label"]  # fails here
        (model(torch.ones(16, device=device)) - target).square().sum().backward()
    dist.barrier()


device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
try:
    train([{"label": 1}, {"label": 0}, {"label": 1}, {}][dist.get_rank() :: 2])
finally:
    dist.destroy_process_group()
