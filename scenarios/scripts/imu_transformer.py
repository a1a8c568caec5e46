"""A healthy job: a small transformer over motion sensors, behind convolutions of kernel size 1.

shardsim launch --gpu H100 --gpus 2 -- python imu_transformer.py
"""

import os

import torch
import torch.distributed as dist
from torch import nn
from torch.distributed.fsdp import FullyShardedDataParallel
from torch.distributed.fsdp.wrap import ModuleWrapPolicy


class IMUTransformerEncoder(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.cls_token = nn.Parameter(torch.zeros(1, 64))
        self.position_embed = nn.Parameter(torch.randn(51, 1, 64))
        self.input_proj = nn.Sequential()
        for channels in (6, 64, 64, 64):
            self.input_proj.extend([nn.Conv1d(channels, 64, 1), nn.GELU()])
        layer = nn.TransformerEncoderLayer(64, 8, 128)
        self.encoder = nn.TransformerEncoder(layer, 6, nn.LayerNorm(64), enable_nested_tensor=False)
        self.imu_head = nn.Sequential(
            nn.LayerNorm(64), nn.Linear(64, 16), nn.GELU(), nn.Dropout(0.1), nn.Linear(16, 6)
        )

    def forward(self, readings: torch.Tensor) -> torch.Tensor:
        x = self.input_proj(readings.transpose(1, 2)).permute(2, 0, 1)
        x = torch.cat([self.cls_token.expand(1, x.shape[1], -1), x]) + self.position_embed
        return self.imu_head(self.encoder(x)[0]).log_softmax(1)


torch.cuda.set_device(int(os.environ["LOCAL_RANK"]))
dist.init_process_group("nccl")
policy = ModuleWrapPolicy([nn.TransformerEncoderLayer])
model = FullyShardedDataParallel(IMUTransformerEncoder().cuda(), auto_wrap_policy=policy)
optimizer = torch.optim.Adam(model.parameters())
for _ in range(3):
    readings, labels = torch.randn(128, 50, 6).cuda(), torch.randint(6, (128,)).cuda()
    nn.functional.nll_loss(model(readings), labels).backward()
    optimizer.step()
    optimizer.zero_grad()
dist.destroy_process_group()
