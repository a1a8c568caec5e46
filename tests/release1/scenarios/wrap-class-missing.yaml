# Source: the issue below: a text-only Llama 4 inherited a wrap list that names its vision layer.
# The cause is inferred from the message and accelerate's source.
# Assumed: Llama-3-8B in that model's place, and the cluster.
title: The wrap policy names a class that the model lacks
source: https://github.com/huggingface/transformers/issues/37672
torch: 2.7.1
model:
  config: models/llama-3-8b.json
  dtype: bf16
cluster: {gpu: H100, gpus_per_node: 8}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer, Llama4VisionEncoderLayer]}
train: {batch: 1, seq_len: 2048}
program: [step]
expect: {kind: invalid_config, action: 0}
