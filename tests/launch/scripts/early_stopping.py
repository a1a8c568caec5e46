"""Stops when validation gets worse. Each rank judges by its own loss, unless given --broadcast."""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn


class EarlyStopping:
    def __init__(self, patience):
        self.patience, self.best, self.bad_epochs = patience, float("inf"), 0

    def update(self, loss):
        self.bad_epochs = 0 if loss < self.best else self.bad_epochs + 1
        self.best = min(self.best, loss)

    @property
    def should_stop(self):
        return self.bad_epochs >= self.patience


@torch.no_grad()
def validate(model):
    losses = []
    for _ in range(2):
        losses.append(model(torch.randn(256, 1024, device="cuda")).abs().mean().item())
    return sum(losses) / len(losses)


torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
model = nn.parallel.DistributedDataParallel(nn.Linear(1024, 1024).cuda())
optimizer, stopping = torch.optim.Adam(model.parameters()), EarlyStopping(patience=3)
for _ in range(30):
    model(torch.randn(256, 1024, device="cuda")).square().mean().backward()  # fails here
    optimizer.step()
    optimizer.zero_grad()
    stopping.update(validate(model.module))
    stop = torch.tensor(stopping.should_stop, device="cuda")
    if "--broadcast" in sys.argv:
        dist.broadcast(stop, 0)
    if stop:
        break
dist.barrier()
dist.destroy_process_group()
