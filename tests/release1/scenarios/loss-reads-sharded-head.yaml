# Source: the issue below: a fused loss reads lm_head.weight itself, and finds a vector of
# 65,667,072 elements, an eighth of 128,256 x 4,096. The cause is inferred.
# Assumed: that the head is a unit, the adapters, the release and the GPU.
title: A fused loss reads the head's weight while it is sharded
source: https://github.com/linkedin/Liger-Kernel/issues/332
torch: 2.7.1
model:
  config: models/llama-3-8b.json
  dtype: bf16
  lora: {r: 8, targets: [q_proj, v_proj], dtype: bf16}
  trainable: ["*.lora_*", lm_head.*]
cluster: {gpu: A100-80GB, gpus_per_node: 8}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer]}
  use_orig_params: true
train: {batch: 1, seq_len: 1024}
program:
  - call: {module: lm_head, grad: true}
  - step
expect: {kind: sharded_access, module: lm_head}
