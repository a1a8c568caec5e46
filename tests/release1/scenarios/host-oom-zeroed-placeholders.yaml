# Source: the pull request below: after a library update, a 30B model in 2-byte weights took about
# 480 GB a node in place of 60, although only one rank reads it. The cause is confirmed.
# Assumed: a Llama of 30.0B parameters, the node's memory and the GPU.
title: Zero-filled placeholders cost a whole model on every rank
source: https://github.com/huggingface/transformers/pull/45649
torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: llama
    hidden_size: 6656
    intermediate_size: 17920
    num_hidden_layers: 55
    num_attention_heads: 52
    vocab_size: 42000
    tie_word_embeddings: false
  dtype: bf16
  init: local_rank0 # cpu_ram_efficient_loading
cluster: {gpu: H100, nodes: 2, gpus_per_node: 8, host_memory: 400GB}
parallel:
  api: fsdp2
  wrap: {classes: [LlamaDecoderLayer]}
train: {batch: 1, seq_len: 2048, activation_checkpointing: true}
program: [step]
expect: {kind: host_out_of_memory, action: 0}
