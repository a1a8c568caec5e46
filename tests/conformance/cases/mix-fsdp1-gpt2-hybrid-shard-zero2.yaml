torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: gpt2
    architectures: [GPT2LMHeadModel]
    n_embd: 4
    n_inner: 6
    n_layer: 1
    n_head: 1
    vocab_size: 73
    n_positions: 57
    pad_token_id: 0
    tie_word_embeddings: true
  trainable: [transformer.h.0.attn.c_proj.*]
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: hybrid_shard_zero2
  shard_size: 1
  wrap: {min_params: 251}
  use_orig_params: true
  forward_prefetch: true
train: {seq_len: 8, optimizer: sgd}
program:
- step
- eval
- step
- call: {module: transformer.wte, grad: true}
- step
- save_optimizer: {type: sharded}
- load_optimizer: {type: sharded}
- step
