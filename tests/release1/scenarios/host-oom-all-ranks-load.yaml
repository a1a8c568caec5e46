# Source: the pull request below: Falcon-40B in fp32 took about 160 GB in each of 8 processes,
# 1,280 GB on the node, and the kernel killed the job. The cause is confirmed.
# Assumed: a Llama of 40.0B parameters in Falcon's place, the node's memory and the GPU.
title: Every rank loads the whole model into host memory
source: https://github.com/huggingface/transformers/pull/25107
torch: 2.1.2
model:
  config:
    model_type: llama
    hidden_size: 8192
    intermediate_size: 20608
    num_hidden_layers: 60
    num_attention_heads: 64
    num_key_value_heads: 8
    vocab_size: 32000
    tie_word_embeddings: false
  dtype: fp32
  init: all_ranks
cluster: {gpu: A100-80GB, nodes: 2, gpus_per_node: 8, host_memory: 1000GB}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer]}
  mixed_precision: {param: bf16, reduce: bf16}
train: {batch: 1, seq_len: 2048, activation_checkpointing: true}
program: [step]
expect: {kind: host_out_of_memory, action: 0}
