"""Halves its batch until a step fits, and so survives running out of memory."""

import torch
from torch import nn

model = nn.Sequential(nn.Linear(1024, 16384), nn.GELU(), nn.Linear(16384, 1024)).cuda()
optimizer = torch.optim.AdamW(model.parameters())
batch_size = 1 << 20
while True:
    try:
        model(torch.randn(batch_size, 1024, device="cuda")).mean().backward()
        break
    except torch.OutOfMemoryError:
        batch_size //= 2
optimizer.step()
assert batch_size < 1 << 20
print("peak", torch.cuda.max_memory_allocated(), torch.cuda.max_memory_reserved())
