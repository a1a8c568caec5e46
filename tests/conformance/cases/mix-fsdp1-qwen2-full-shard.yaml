torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: qwen2
    architectures: [Qwen2ForCausalLM]
    hidden_size: 8
    intermediate_size: 54
    num_hidden_layers: 4
    num_attention_heads: 2
    vocab_size: 49
    max_position_embeddings: 54
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 2
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [Qwen2DecoderLayer]
  use_orig_params: true
  sync_module_states: true
train: {seq_len: 8}
program:
- step
- save_model: {type: sharded}
- load_model: {type: sharded}
- save_optimizer: {type: sharded}
- step
- save_optimizer: {type: sharded}
- step
