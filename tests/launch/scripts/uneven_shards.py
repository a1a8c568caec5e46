"""Each rank reads files of its own, and rank 1 has a batch more. --join is DDP's remedy."""

import contextlib
import os
import sys

import torch
import torch.distributed as dist
from torch import nn

device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
model = nn.parallel.DistributedDataParallel(nn.Linear(512, 512).to(device))
optimizer = torch.optim.SGD(model.parameters(), 0.01)
batches = [torch.randn(8, 512) for _ in range(3 + dist.get_rank())]
with model.join() if "--join" in sys.argv else contextlib.nullcontext():
    for batch in batches:
        loss = model(batch.to(device)).square().mean()
        loss.backward()  # fails here
        optimizer.step()
        optimizer.zero_grad()
        print(f"loss {loss.item():.3f}")
dist.destroy_process_group()
