torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: phi3
    architectures: [Phi3ForCausalLM]
    hidden_size: 16
    intermediate_size: 32
    num_hidden_layers: 1
    num_attention_heads: 4
    vocab_size: 103
    max_position_embeddings: 69
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 4
  lora:
    r: 1
    targets: [down_proj, gate_up_proj, qkv_proj]
    dtype: fp32
cluster: {nodes: 1, gpus_per_node: 2}
parallel: {api: ddp, bucket_cap_mb: 25}
train: {seq_len: 8}
program:
- step
- save_model: {type: full}
- step
- save_optimizer: {type: sharded}
- load_optimizer: {type: sharded}
- step
