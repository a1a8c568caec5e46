"""Training fits, but not after resuming: the script builds a new model and no new optimizer.

    shardsim launch --gpu L4 --gpus 2 -- python resume_oom.py

The old optimizer keeps the old model on the GPU. The thread does not show where its optimizer is
made, so this is the likeliest cause and no more. With --new-optimizer the job fits.
"""

import gc
import os
import sys

import torch
import torch.distributed as dist
from torch import nn


def build() -> nn.Module:
    """3.25 GiB of weights. Nothing is read from disk, which would not change the GPU's memory."""
    with torch.device("cuda"):
        model = nn.Sequential(*(nn.Linear(8192, 8192) for _ in range(13)))
    return nn.parallel.DistributedDataParallel(model)


def train(model: nn.Module, optimizer: torch.optim.Optimizer) -> None:
    for _ in range(2):
        model(torch.randn(8192, 8192, device="cuda")).mean().backward()  # fails here
        optimizer.step()
        optimizer.zero_grad()


torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
model = build()
optimizer = torch.optim.AdamW(model.parameters())
train(model, optimizer)
print("trained; now resuming")

model = build()
if "--new-optimizer" in sys.argv:
    optimizer = torch.optim.AdamW(model.parameters())
gc.collect()
torch.cuda.empty_cache()
train(model, optimizer)
dist.destroy_process_group()
