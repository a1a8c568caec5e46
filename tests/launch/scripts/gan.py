"""Two convolutional networks with an optimizer each, and a sample saved on rank 0."""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel as DDP

device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
generator = nn.Sequential(
    nn.ConvTranspose2d(32, 64, 8), nn.BatchNorm2d(64), nn.ReLU(), nn.ConvTranspose2d(64, 3, 4, 4)
)
critic = nn.Sequential(nn.Conv2d(3, 64, 4, 4), nn.LeakyReLU(0.2), nn.Conv2d(64, 1, 8))
generator, critic = DDP(generator.to(device)), DDP(critic.to(device))
optimizers = [torch.optim.Adam(net.parameters(), 2e-4) for net in (generator, critic)]
for _ in range(2):
    real = torch.rand(32, 3, 32, 32).to(device)
    fake = generator(torch.randn(32, 32, 1, 1, device=device))
    optimizers[1].zero_grad()
    critic(torch.cat([real, fake.detach()])).mean().backward()
    optimizers[1].step()
    optimizers[0].zero_grad()
    (-critic(fake)).mean().backward()
    optimizers[0].step()
if dist.get_rank() == 0:
    torch.save(fake[:4].detach().cpu(), "sample.pt")
dist.destroy_process_group()
