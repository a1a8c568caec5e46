title: use_orig_params aligns to eight elements under bf16 mixed precision
torch: 2.13.0
transformers: 5.17.0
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
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [GPT2Block]
  use_orig_params: true
  mixed_precision: {param: bf16, reduce: fp32}
train: {batch: 1, seq_len: 8, optimizer: adamw}
program: [step, step]
