title: use_orig_params aligns fp32 parameters to four elements
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: gpt2
    architectures: [GPT2LMHeadModel]
    vocab_size: 101
    n_embd: 18
    n_inner: 72
    n_layer: 3
    n_head: 3
    n_positions: 33
    tie_word_embeddings: true
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 4}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [GPT2Block]
  use_orig_params: true
train: {batch: 1, seq_len: 8, optimizer: adamw}
program: [step, step]
