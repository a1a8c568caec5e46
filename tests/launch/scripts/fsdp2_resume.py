"""FSDP2 with a distributed checkpoint, from which it resumes at the step that it saved."""

import os

import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from torch import nn
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard

device = torch.device("cpu")
if torch.cuda.is_available():
    device = torch.device("cuda", int(os.environ["LOCAL_RANK"]))
    torch.cuda.set_device(device)
dist.init_process_group("nccl" if device.type == "cuda" else "gloo")
mesh = init_device_mesh(device.type, (dist.get_world_size(),))


def build():
    model = nn.Sequential(nn.Linear(512, 1024), nn.GELU(), nn.Linear(1024, 512)).to(device)
    for unit in (model[0], model[2], model):
        fully_shard(unit, mesh=mesh)
    return model, torch.optim.AdamW(model.parameters())


def train(model, optimizer):
    for _ in range(2):
        model(torch.randn(32, 512, device=device)).square().mean().backward()
        nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()


def state_of(model, optimizer, step):
    weights, moments = get_state_dict(model, optimizer)
    return {"model": weights, "optimizer": moments, "step": torch.tensor(step, device=device)}


model, optimizer = build()
train(model, optimizer)
dcp.save(state_of(model, optimizer, 2), checkpoint_id="checkpoint")
model, optimizer = build()
state = state_of(model, optimizer, 0)
dcp.load(state, checkpoint_id="checkpoint")
set_state_dict(
    model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"]
)
train(model, optimizer)
if dist.get_rank() == 0:
    print("result: resumed at step", int(state["step"]))
dist.destroy_process_group()
