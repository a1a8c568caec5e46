"""Keeps a view of a weight from inside forward, and uses it once FSDP has freed the unit."""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import fully_shard

torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
model = nn.Sequential(nn.Linear(512, 512), nn.Linear(512, 512)).cuda()
for unit in (*model, model):
    fully_shard(unit)
kept = []
model[0].register_forward_pre_hook(lambda layer, _: kept.append(layer.weight.detach()))
loss = model(torch.randn(8, 512, device="cuda")).mean()
(loss + kept[0].square().sum()).backward()  # fails here
dist.destroy_process_group()
