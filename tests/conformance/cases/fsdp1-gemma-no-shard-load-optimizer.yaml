torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: gemma
    architectures: [GemmaForCausalLM]
    hidden_size: 24
    intermediate_size: 33
    num_hidden_layers: 3
    num_attention_heads: 4
    vocab_size: 74
    max_position_embeddings: 43
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 1
    head_dim: 4
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: no_shard
  wrap:
    classes: [GemmaDecoderLayer]
  mixed_precision: {param: fp32}
  sync_module_states: true
train: {seq_len: 8, activation_checkpointing: true}
program:
- step
- step
- save_optimizer: {type: sharded}
- load_optimizer: {type: sharded}
- step
- step
- step
