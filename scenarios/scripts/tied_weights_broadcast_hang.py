"""Rank 0 loads a model with tied embeddings. The others build it on meta, and FSDP1 syncs them.

    shardsim launch --gpu H100 --gpus 2 -- python tied_weights_broadcast_hang.py

to_empty() cuts the tie on the other ranks, so they expect an lm_head that rank 0 never sends.
With --retie they tie it again, and the job is sound. The sizes are Llama-3.2-1B's.
"""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel
from torch.distributed.fsdp.wrap import ModuleWrapPolicy

VOCABULARY, WIDTH = 128256, 2048


class Layer(nn.Sequential):
    def __init__(self) -> None:
        super().__init__(nn.Linear(WIDTH, 4 * WIDTH), nn.SiLU(), nn.Linear(4 * WIDTH, WIDTH))


class Model(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.embed_tokens = nn.Embedding(VOCABULARY, WIDTH)
        self.layers = nn.Sequential(*(Layer() for _ in range(16)))
        self.norm = nn.RMSNorm(WIDTH)
        self.lm_head = nn.Linear(WIDTH, VOCABULARY, bias=False)
        self.tie_weights()

    def tie_weights(self) -> None:
        self.lm_head.weight = self.embed_tokens.weight


def materialize(module: nn.Module) -> None:
    module.to_empty(device=device, recurse=False)
    if "--retie" in sys.argv and module is model.lm_head:
        model.tie_weights()


device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
torch.cuda.set_device(device)
dist.init_process_group("nccl", device_id=device)
with torch.device("meta"):
    model = Model().bfloat16()
if dist.get_rank() == 0:  # in place of from_pretrained()
    model.to_empty(device="cpu").tie_weights()
sharded = FullyShardedDataParallel(  # fails here
    model,
    auto_wrap_policy=ModuleWrapPolicy([Layer]),
    device_id=device,
    param_init_fn=materialize,
    sync_module_states=True,
)
dist.barrier()
dist.destroy_process_group()
