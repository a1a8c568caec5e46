"""A feed-forward block split over ranks, and a loss over a split vocabulary."""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor.parallel import (
    ColwiseParallel,
    RowwiseParallel,
    loss_parallel,
    parallelize_module,
)

device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
mesh = init_device_mesh(device.type, (dist.get_world_size(),))
torch.manual_seed(0)
model = nn.Sequential(nn.Linear(16, 64), nn.SiLU(), nn.Linear(64, 16), nn.Linear(16, 10))
plan = {
    "0": ColwiseParallel(),
    "2": RowwiseParallel(),
    "3": ColwiseParallel(use_local_output=False),
}
parallelize_module(model.to(device), mesh, plan)
optimizer = torch.optim.SGD(model.parameters(), 0.5)
x, labels = torch.randn(8, 16).to(device), torch.arange(8).to(device)
for _ in range(3):
    with loss_parallel():
        loss = nn.functional.cross_entropy(model(x), labels)
        loss.backward()
    optimizer.step()
    optimizer.zero_grad()
if dist.get_rank() == 0:
    print(f"result: loss {loss.to_local().item():.3f}")
dist.destroy_process_group()
