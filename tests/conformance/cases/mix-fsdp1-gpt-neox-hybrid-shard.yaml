torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: gpt_neox
    architectures: [GPTNeoXForCausalLM]
    hidden_size: 16
    intermediate_size: 11
    num_hidden_layers: 2
    num_attention_heads: 1
    vocab_size: 45
    max_position_embeddings: 63
    pad_token_id: 0
    tie_word_embeddings: false
    rotary_pct: 0.5
  init: rank0
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: hybrid_shard
  shard_size: 2
  wrap:
    classes: [GPTNeoXLayer]
    names: [gpt_neox.layers.0]
  mixed_precision: {param: fp16, reduce: fp32}
  use_orig_params: true
  sync_module_states: true
train: {seq_len: 8, optimizer: sgd, activation_checkpointing: true, clip_grad_norm: true, accumulate: 3,
  no_sync: true}
program:
- save_optimizer: {type: full}
- load_optimizer: {type: full}
- all_reduce: {numel: 3}
- all_reduce: {numel: 3}
- step
