"""Rank 0 alone runs the sharded model to print a sample, while the others wait at a barrier."""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
model = nn.Sequential(nn.Embedding(4000, 256), nn.Linear(256, 4000)).cuda()
for unit in (*model, model):
    fully_shard(unit)
tokens = torch.randint(4000, (2, 64), device="cuda")
model(tokens).mean().backward()
if dist.get_rank() == 0:
    with torch.no_grad():
        print(model(tokens[:1]).argmax(-1).tolist())  # fails here
dist.barrier()
dist.destroy_process_group()
