"""T5's attention under tensor parallelism: the scores are a DTensor, and the position bias is not.

    shardsim launch --gpu H100 --gpus 2 -- python t5_mixed_dtensor.py

Column-wise layers returned DTensors in the thread's torch 2.0; use_local_output=False does so now.
"""

import os

import torch
from torch import nn
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.tensor.parallel import ColwiseParallel, parallelize_module

WIDTH, HEADS, BUCKETS = 768, 12, 32


class T5Attention(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.q, self.k = nn.Linear(WIDTH, WIDTH, bias=False), nn.Linear(WIDTH, WIDTH, bias=False)
        self.relative_attention_bias = nn.Embedding(BUCKETS, HEADS)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        batch, length, _ = x.shape
        q, k = (f(x).view(batch, length, HEADS, -1).transpose(1, 2) for f in (self.q, self.k))
        scores = q @ k.transpose(2, 3)
        positions = torch.arange(length, device=x.device)
        buckets = (positions[:, None] - positions).abs().clamp(max=BUCKETS - 1)
        scores += self.relative_attention_bias(buckets).permute(2, 0, 1)  # fails here
        return scores.softmax(-1)


torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
mesh = init_device_mesh("cuda", (int(os.environ["WORLD_SIZE"]),))
plan = {name: ColwiseParallel(use_local_output=False) for name in ("q", "k")}
attention = parallelize_module(T5Attention().cuda(), mesh, plan)
attention(torch.randn(4, 512, WIDTH, device="cuda"))
torch.distributed.destroy_process_group()
