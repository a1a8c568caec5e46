"""Sizes its head by the labels in this rank's share of the data, in which rank 1 lacks one."""

import os

import torch
import torch.distributed as dist
from torch import nn

device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
labels = torch.tensor([0, 1, 2, 0, 1, 1, 0, 0])[dist.get_rank() :: dist.get_world_size()].to(device)
model = nn.Linear(32, len(labels.unique())).to(device)
model = nn.parallel.DistributedDataParallel(model)  # fails here
nn.functional.cross_entropy(model(torch.randn(len(labels), 32, device=device)), labels).backward()
dist.destroy_process_group()
