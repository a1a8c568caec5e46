"""A 32B model trains under FSDP1, and then every rank asks for the whole state_dict on its GPU.

    shardsim launch --gpu A100-80GB --gpus 8 -- python full_state_dict_oom.py

The clones fill the GPU. FSDP1 only warns of each that fails, and the saved file does not load.
"""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel
from torch.distributed.fsdp.wrap import ModuleWrapPolicy

VOCABULARY, WIDTH, INNER = 32000, 6656, 17920


class Layer(nn.Module):
    """The weights of a Llama layer."""

    def __init__(self) -> None:
        super().__init__()
        self.self_attn = nn.Sequential(*(nn.Linear(WIDTH, WIDTH, bias=False) for _ in "qkvo"))
        self.gate_proj = nn.Linear(WIDTH, INNER, bias=False)
        self.up_proj = nn.Linear(WIDTH, INNER, bias=False)
        self.down_proj = nn.Linear(INNER, WIDTH, bias=False)

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        x = x + self.self_attn(x)
        return x + self.down_proj(self.gate_proj(x) * self.up_proj(x))


device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl")
with torch.device("meta"):
    layers = [Layer() for _ in range(60)]
    model = nn.Sequential(nn.Embedding(VOCABULARY, WIDTH), *layers, nn.Linear(WIDTH, VOCABULARY))
model = FullyShardedDataParallel(
    model.bfloat16(),
    auto_wrap_policy=ModuleWrapPolicy([Layer]),
    param_init_fn=lambda module: module.to_empty(device=device, recurse=False),
)
optimizer = torch.optim.AdamW(model.parameters())
model(torch.randint(VOCABULARY, (1, 512), device=device)).mean().backward()
optimizer.step()
optimizer.zero_grad()
state = model.state_dict()  # fails here
dist.destroy_process_group()
