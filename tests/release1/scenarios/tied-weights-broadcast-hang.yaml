# Source: a PyTorch forum thread on Llama-3.2-1B, whose FSDP constructor hung under NCCL until
# the embedding was wrapped. Its log names a broadcast of 262,670,336 elements on rank 1.
# Assumed: the GPU. The log's number is 23; the posted script gives 22, and is followed here.
title: Tied weights hang the broadcast in FSDP's constructor
torch: 2.7.0
transformers: 4.52.3
model:
  config:
    model_type: llama
    hidden_size: 2048
    intermediate_size: 8192
    num_hidden_layers: 16
    num_attention_heads: 32
    num_key_value_heads: 8
    vocab_size: 128256
    tie_word_embeddings: true
  dtype: bf16
  init: rank0 # the other rank builds on meta, and param_init_fn calls to_empty()
cluster: {gpu: A100-80GB, gpus_per_node: 2}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer]}
  sync_module_states: true
program: [barrier, barrier, barrier, wrap, barrier, barrier]
expect:
  parameters: 1235814400
  kind: collective_mismatch
  action: 4
  seq: 22
  calls:
    - {ranks: [0], op: broadcast, numel_in: 2048}
    - {ranks: [1], op: broadcast, numel_in: 262670336}
