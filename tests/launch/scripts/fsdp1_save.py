"""FSDP1 in bf16, with a full save of model and optimizer. With --rank0, only rank 0 asks for it."""

import os
import sys

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullStateDictConfig, MixedPrecision, StateDictType
from torch.distributed.fsdp import FullyShardedDataParallel as FSDP
from torch.distributed.fsdp.wrap import ModuleWrapPolicy

dist.init_process_group("nccl")
torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
layer = nn.TransformerEncoderLayer(256, 4, 1024, batch_first=True)
model = FSDP(
    nn.Sequential(nn.Embedding(1000, 256), nn.TransformerEncoder(layer, 2), nn.Linear(256, 1000)),
    auto_wrap_policy=ModuleWrapPolicy([nn.TransformerEncoderLayer]),
    mixed_precision=MixedPrecision(torch.bfloat16, torch.float32),
    device_id=torch.cuda.current_device(),
    sync_module_states=True,
    use_orig_params=True,
)
optimizer = torch.optim.AdamW(model.parameters(), fused=True)
for _ in range(2):
    tokens = torch.randint(1000, (4, 256), device="cuda")
    nn.functional.cross_entropy(model(tokens).flatten(0, 1), tokens.flatten()).backward()
    model.clip_grad_norm_(1.0)
    optimizer.step()
    optimizer.zero_grad()

if dist.get_rank() == 0 or "--rank0" not in sys.argv:
    config = FullStateDictConfig(offload_to_cpu=True, rank0_only=True)
    with FSDP.state_dict_type(model, StateDictType.FULL_STATE_DICT, config):
        state = {"model": model.state_dict()}  # fails here
        state["optimizer"] = FSDP.optim_state_dict(model, optimizer)
    if dist.get_rank() == 0:
        torch.save(state, "checkpoint.pt")
dist.barrier()
dist.destroy_process_group()
