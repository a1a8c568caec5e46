"""Validates without no_grad(), and keeps each loss with its graph."""

import torch
from torch import nn

with torch.device("cuda"):
    model = nn.Sequential(nn.Linear(4096, 16384), nn.GELU(), nn.Linear(16384, 4096))
optimizer = torch.optim.AdamW(model.parameters())
batch = torch.randn(32768, 4096, device="cuda")
model(batch).square().mean().backward()
optimizer.step()
model.eval()
losses = [model(batch).mean() for _ in range(100)]  # fails here
print(sum(losses) / len(losses))
