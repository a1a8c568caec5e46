# Source: the issue below: 6.02B fp32 parameters train and save on 8 H200s, but on resume GPU 0
# fills before wrapping. Eight copies of 24.08 GB are 179 GiB. The cause is confirmed.
# Assumed: a Llama of 6.02B parameters in the policy model's place, batch and length.
title: Every rank reads the checkpoint onto GPU 0
source: https://github.com/huggingface/lerobot/issues/4009
torch: 2.7.1
model:
  config:
    model_type: llama
    hidden_size: 4096
    intermediate_size: 11008
    num_hidden_layers: 28
    num_attention_heads: 32
    vocab_size: 43200
    tie_word_embeddings: false
  dtype: fp32
cluster: {gpu: H200, gpus_per_node: 8}
parallel:
  api: fsdp1
  wrap: {classes: [LlamaDecoderLayer]}
train: {batch: 1, seq_len: 1024}
program:
  - load_model: {type: full, to: gpu0} # device="cuda", with no index
  - wrap
  - step
expect: {kind: out_of_memory, action: 1, device: 0}
