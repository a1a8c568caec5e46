# Source: the pull request below: a 27B model with both vocabulary tables in the root unit, on 64
# H100s, could not get 9.473 GiB after backward: 2 x 248,320 x 5,120 x 4 bytes. The cause is confirmed.
# Assumed: a dense model of that size, the release, batch and length. The report's job held memory
# that it does not describe; gpu_memory is what is taken to be left.
title: The root's reduce-scatter needs both vocabulary tables in one block
source: https://github.com/NVIDIA-NeMo/Automodel/pull/3708
torch: 2.7.1
model:
  config:
    model_type: qwen3
    hidden_size: 5120
    intermediate_size: 17408
    num_hidden_layers: 64
    num_attention_heads: 80
    num_key_value_heads: 8
    head_dim: 128
    vocab_size: 248320
    tie_word_embeddings: false
  init: meta
cluster: {gpu: H100, nodes: 8, gpus_per_node: 8, gpu_memory: 18GiB}
parallel:
  api: fsdp2
  wrap: {classes: [Qwen3DecoderLayer]}
  mixed_precision: {param: bf16, reduce: fp32}
train: {batch: 1, seq_len: 512, activation_checkpointing: true}
program: [step]
expect:
  kind: out_of_memory
  bytes: 9702MiB # 10,171,187,200 bytes and the final norm, rounded up to 2 MiB
