# Source: the issue below: Llama-2-70B on 16 V100-32GB. Even in 16 bits, weights, gradients and two
# moments are 68,976,648,192 x 8 / 16 bytes = 32.1 GiB a GPU. The cause is confirmed.
# Assumed: fp16 throughout, the release, batch and length.
title: The sharded state itself does not fit
source: https://github.com/meta-llama/llama-cookbook/issues/120
torch: 2.1.2
model:
  config: models/llama-2-70b.json
  dtype: fp16
  init: rank0
cluster: {gpu: V100-32GB, nodes: 2, gpus_per_node: 8}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer]}
  sync_module_states: true
train: {batch: 2, seq_len: 512, activation_checkpointing: true}
program: [step]
expect:
  parameters: 68976648192
  kind: out_of_memory
  action: 1
