"""Averages the loss for its log, inside the test for rank 0."""

import os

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
for step in range(1, 8):
    loss = model(torch.randn(8, 512, device=device)).square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    if loss.item() > 1:
        print("the loss is high:", loss.item())
    if step % 5 == 0 and dist.get_rank() == 0:
        dist.all_reduce(loss.detach())  # fails here
        print("mean loss", loss.item() / dist.get_world_size())
dist.destroy_process_group()
