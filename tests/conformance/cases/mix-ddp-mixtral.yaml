torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: mixtral
    architectures: [MixtralForCausalLM]
    hidden_size: 16
    intermediate_size: 24
    num_hidden_layers: 3
    num_attention_heads: 1
    vocab_size: 44
    max_position_embeddings: 51
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 1
    num_local_experts: 2
    num_experts_per_tok: 2
  init: rank0
  trainable: [model.layers.*.post_attention_layernorm.weight, model.layers.1.self_attn.v_proj.*]
cluster: {nodes: 1, gpus_per_node: 2}
parallel: {api: ddp, bucket_cap_mb: 0.002}
train: {seq_len: 8, optimizer: sgd, accumulate: 3, no_sync: true}
program:
- step
- step
- save_optimizer: {type: sharded}
- load_optimizer: {type: sharded}
- step
- save_model: {type: full}
- load_model: {type: full}
- eval
- step
