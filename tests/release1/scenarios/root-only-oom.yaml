# Source: the issue below: Llama-7B with NO_WRAP ran out of memory on 8 L40S, in spite of CPU
# offload. The model and its flat copy are 2 x 25.10 GiB. The cause is inferred.
# Assumed: loading in fp32, the release, batch and length.
title: With nothing wrapped, the whole model is one unit
source: https://github.com/huggingface/accelerate/issues/3239
torch: 2.7.1
model:
  config: models/llama-2-7b.json
  dtype: fp32
cluster: {gpu: L40S, gpus_per_node: 8}
parallel:
  api: fsdp1
  mixed_precision: {param: bf16, reduce: bf16}
  cpu_offload: true
train: {batch: 1, seq_len: 2048}
program: [step]
expect: {kind: out_of_memory, action: 0}
