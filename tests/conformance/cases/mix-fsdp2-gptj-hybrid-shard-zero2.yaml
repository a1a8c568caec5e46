torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: gptj
    architectures: [GPTJForCausalLM]
    n_embd: 4
    n_inner: 28
    n_layer: 2
    n_head: 1
    vocab_size: 14
    n_positions: 70
    pad_token_id: 0
    tie_word_embeddings: false
    rotary_dim: 4
  lora:
    r: 3
    targets: [k_proj, q_proj]
    dtype: fp32
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: hybrid_shard_zero2
  shard_size: 1
  mixed_precision: {param: fp32}
train: {seq_len: 8}
program:
- step
- save_model: {type: full, offload_to_cpu: true, rank0_only: true}
- step
- save_optimizer: {type: sharded}
- load_optimizer: {type: sharded}
- step
