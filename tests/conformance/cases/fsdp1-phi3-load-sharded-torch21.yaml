torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: phi3
    architectures: [Phi3ForCausalLM]
    hidden_size: 16
    intermediate_size: 7
    num_hidden_layers: 2
    num_attention_heads: 4
    vocab_size: 14
    max_position_embeddings: 62
    pad_token_id: 0
    num_key_value_heads: 1
  init: rank0
cluster: {nodes: 1, gpus_per_node: 3}
parallel: {api: fsdp1, strategy: full_shard, sync_module_states: true, backward_prefetch: post}
train: {seq_len: 8, activation_checkpointing: true}
program:
- eval
- save_optimizer: {type: sharded}
- save_model: {type: sharded}
- step
- save_optimizer: {type: sharded}
- load_optimizer: {type: sharded}
- save_model: {type: sharded}
- step
