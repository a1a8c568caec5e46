torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: phi3
    architectures: [Phi3ForCausalLM]
    hidden_size: 4
    intermediate_size: 9
    num_hidden_layers: 2
    num_attention_heads: 1
    vocab_size: 34
    max_position_embeddings: 38
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 1
  lora:
    r: 1
    targets: [down_proj, gate_up_proj, o_proj]
    dtype: fp32
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [Phi3DecoderLayer]
    min_params: 152
  use_orig_params: true
  sync_module_states: true
train: {seq_len: 8, activation_checkpointing: true}
program:
- eval
- step
- save_model: {type: sharded}
- load_model: {type: sharded}
- step: {repeat: 4}
- eval
- step
