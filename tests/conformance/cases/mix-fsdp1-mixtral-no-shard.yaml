torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: mixtral
    architectures: [MixtralForCausalLM]
    hidden_size: 16
    intermediate_size: 24
    num_hidden_layers: 2
    num_attention_heads: 1
    vocab_size: 50
    max_position_embeddings: 36
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 1
    num_local_experts: 2
    num_experts_per_tok: 2
  init: rank0
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: no_shard
  wrap:
    classes: [MixtralBlockSparseTop2MLP, MixtralDecoderLayer]
    min_params: 1154
  mixed_precision: {reduce: fp32}
  sync_module_states: true
train: {seq_len: 8, activation_checkpointing: true, clip_grad_norm: true, accumulate: 2, no_sync: true}
program:
- step
- step
- save_optimizer: {type: full, rank0_only: true}
- eval
- step
