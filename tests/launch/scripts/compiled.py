"""A compiled block under DDP, with a length that it reads and a count that it returns."""

import os

import torch
import torch.distributed as dist
from torch import nn


class Block(nn.Module):
    def __init__(self):
        super().__init__()
        self.up, self.down = nn.Linear(512, 1024), nn.Linear(1024, 512)

    def forward(self, x, lengths):
        x = x[:, : int(lengths.max())]
        return self.down(nn.functional.gelu(self.up(x))), (lengths > 10).sum()


torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
model = torch.compile(nn.parallel.DistributedDataParallel(Block().cuda()))
optimizer = torch.optim.AdamW(model.parameters())
for _ in range(2):
    y, long = model(torch.randn(4, 128, 512, device="cuda"), torch.tensor([96, 7, 50, 1]).cuda())
    print("result:", y.shape[1], long.item())
    loss = y.square().mean()
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
print("peak", torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())
dist.destroy_process_group()
