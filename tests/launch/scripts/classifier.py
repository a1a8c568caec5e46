"""The DDP tutorial's job: a sampler, loader workers, a scheduler, and a summed accuracy."""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.utils.data import DataLoader, DistributedSampler, TensorDataset

device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
torch.manual_seed(0)
points = torch.randn(200, 8)
data = TensorDataset(points, points[:, :3].argmax(1))
sampler = DistributedSampler(data)
model = nn.Sequential(nn.Linear(8, 32), nn.Tanh(), nn.Linear(32, 3)).to(device)
model = nn.parallel.DistributedDataParallel(model)
optimizer = torch.optim.SGD(model.parameters(), 0.2, momentum=0.9)
scheduler = torch.optim.lr_scheduler.StepLR(optimizer, 1, 0.5)
for epoch in range(2):
    sampler.set_epoch(epoch)
    correct = torch.zeros((), device=device)
    for x, y in DataLoader(data, 20, sampler=sampler, num_workers=1):
        logits = model(x.to(device))
        loss = nn.functional.cross_entropy(logits, y.to(device))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        correct += (logits.argmax(1).cpu() == y).sum()
    scheduler.step()
    dist.all_reduce(correct)
    if dist.get_rank() == 0:
        print(f"result: epoch {epoch}, {correct.item():.0f} correct, loss {loss.item():.3f}")
dist.destroy_process_group()
