"""Has a second head that the loss ignores, under DDP without find_unused_parameters."""

import os

import torch
import torch.distributed as dist
from torch import nn


class TwoHeads(nn.Module):
    def __init__(self):
        super().__init__()
        self.body, self.label, self.box = nn.Linear(64, 64), nn.Linear(64, 5), nn.Linear(64, 4)

    def forward(self, x):
        features = self.body(x).relu()
        return self.label(features), self.box(features)


device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
model = nn.parallel.DistributedDataParallel(TwoHeads().to(device))
for _ in range(3):
    labels, _ = model(torch.randn(8, 64, device=device))  # fails here
    labels.sum().backward()
dist.destroy_process_group()
