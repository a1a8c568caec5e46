"""Calls a vision transformer's patch embedding directly, though FSDP1's root holds its weights.

    shardsim launch --gpu H100 --gpus 2 -- python submodule_outside_root.py

Only the root's forward gathers them, so the call finds stale views of a shard.
"""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel
from torch.distributed.fsdp.wrap import ModuleWrapPolicy


class Residual(nn.Sequential):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x + super().forward(x)


class DeepViT(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.to_patch_embedding = nn.Sequential(nn.Flatten(2), nn.Linear(3072, 1024))
        blocks = (
            Residual(nn.Linear(1024, 2048), nn.GELU(), nn.Linear(2048, 1024)) for _ in range(6)
        )
        self.transformer = nn.Sequential(*blocks)
        self.mlp_head = nn.Linear(1024, 1000)

    def forward(self, patches: torch.Tensor) -> torch.Tensor:
        return self.mlp_head(self.transformer(self.to_patch_embedding(patches)).mean(1))


torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
model = FullyShardedDataParallel(DeepViT().cuda(), auto_wrap_policy=ModuleWrapPolicy([Residual]))
patches = torch.randn(8, 64, 3, 32, 32, device="cuda")
embedded = model.to_patch_embedding(patches)  # fails here
dist.destroy_process_group()
