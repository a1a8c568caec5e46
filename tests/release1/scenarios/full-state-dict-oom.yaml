# Source: a PyTorch forum thread on a 33B Llama on eight A100s. Training ran; the save warned that
# 228 MiB for layer 59's gate_proj could not be had, and the file did not load.
# Derived from those figures: the dimensions, and 16-bit weights.
# Assumed: bf16, AdamW, activation checkpointing, batch and length.
title: A full state dict fills every GPU, and the checkpoint is unloadable
torch: 2.0.0
model:
  config:
    model_type: llama
    hidden_size: 6656
    intermediate_size: 17920
    num_hidden_layers: 60
    num_attention_heads: 52
    vocab_size: 32000
    tie_word_embeddings: false
  dtype: bf16
cluster: {gpu: A100-80GB, gpus_per_node: 8}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer]}
train: {batch: 4, seq_len: 2048, activation_checkpointing: true}
program:
  - step
  - save_model: {type: full}
expect:
  parameters: 32528943616
  kind: out_of_memory
  action: 2
  refused:
    - {name: model.layers.59.mlp.gate_proj.weight, bytes: 228MiB}
