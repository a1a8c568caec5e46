# Source: the forum thread below asks about this model's convolutions. Nothing fails: it is the
# catalogue's healthy control, and small enough for the whole payload.
# Derived from the paper's public code: batch, length and optimizer.
# Assumed: the release, two ranks and the wrap policy.
title: A small, healthy transformer for motion sensors
source: https://discuss.pytorch.org/t/217058
torch: 2.7.1
model:
  tree: models/imu-transformer.txt
  extra_parameters:
    cls_token: [1, 64]
    position_embed: [51, 1, 64]
cluster: {gpu: T4, gpus_per_node: 2}
parallel:
  api: fsdp1
  wrap: {classes: [TransformerEncoderLayer]}
train: {batch: 128, seq_len: 51, optimizer: adam}
program:
  - step: {repeat: 3}
  - eval
  - save_model: {type: full, offload_to_cpu: true, rank0_only: true}
expect:
  verdict: ok
  parameters: 218486
  payload: {stride: 1, verified: true}
