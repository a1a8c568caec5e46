"""Neighbours swap their edges, and each waits for the other's before it sends its own."""

import os

import torch
import torch.distributed as dist

device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
other = 1 - dist.get_rank()
edge, halo = torch.randn(1 << 20, device=device), torch.empty(1 << 20, device=device)
dist.recv(halo, other)  # fails here
dist.send(edge, other)
print(halo.mean().item())
dist.destroy_process_group()
