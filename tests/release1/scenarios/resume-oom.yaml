# Source: the forum thread below: one model over four GPUs a process, under DDP. It trains, but a
# resumed run exhausts GPU 1, which holds the largest part.
# The cause is NOT established: the thread has no reply, sizes, release or traceback, and does not
# show where the optimizer is made. This is the best candidate: the script builds a new model, and
# keeps the optimizer of the earlier one.
# Assumed: all sizes, chosen so that a fresh run fits. `--set 'program=[step, step]'` is that run.
title: A resumed run keeps an earlier model's optimizer (best candidate; cause not established)
source: https://discuss.pytorch.org/t/217083
torch: 2.7.1
model:
  config:
    model_type: llama
    hidden_size: 2048
    intermediate_size: 8192
    num_hidden_layers: 30
    num_attention_heads: 16
    vocab_size: 32000
    tie_word_embeddings: false
  devices:
    model.embed_tokens: 0
    "model.layers.[0-4]": 0
    "model.layers.[5-9]": 1
    "model.layers.1[0-7]": 1
    "model.layers.1[89]": 2
    "model.layers.2[0-4]": 2
    "model.layers.2[5-9]": 3
    model.norm: 3
    lm_head: 3
cluster: {gpu: RTX-3090, nodes: 2, gpus_per_node: 4, gpus_per_rank: 4}
parallel: {api: ddp}
train: {batch: 20, seq_len: 1024, activation_checkpointing: true}
program:
  - move_model
  - make_optimizer
  - build_model # the resume code starts here
  - load_model: {to: cpu}
  - load_optimizer: {to: cpu}
  - move_model
  - wrap
  - empty_cache
  - step
  - step
expect:
  findings:
    - {kind: out_of_memory, device: 1}
    - {kind: stale_optimizer}
