# Source: the issue below: blocks that hold frozen and trainable linears raise while FSDP wraps them.
# Assumed: the model, LoRA as the reason for the mix, and the cluster. The cause is confirmed.
title: LoRA mixes frozen with trainable parameters in one FSDP1 unit
source: https://github.com/pytorch/pytorch/issues/104690
torch: 2.7.1
model:
  config: models/llama-3.2-1b.json
  dtype: bf16
  lora: {r: 8, targets: [q_proj, v_proj], dtype: bf16}
cluster: {gpu: A100-40GB, gpus_per_node: 2}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer]}
train: {batch: 1, seq_len: 1024}
program: [step]
expect: {kind: invalid_config, action: 0}
