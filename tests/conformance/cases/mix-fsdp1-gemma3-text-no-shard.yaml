torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: gemma3_text
    architectures: [Gemma3ForCausalLM]
    hidden_size: 12
    intermediate_size: 20
    num_hidden_layers: 4
    num_attention_heads: 2
    vocab_size: 42
    max_position_embeddings: 53
    pad_token_id: 0
    num_key_value_heads: 2
    head_dim: 6
  trainable: [model.layers.1.self_attn.q_proj.*]
cluster: {nodes: 2, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: no_shard
  wrap:
    classes: [Gemma3DecoderLayer]
  mixed_precision: {param: bf16, reduce: fp32}
  use_orig_params: true
  forward_prefetch: true
  backward_prefetch: none
train: {seq_len: 8, clip_grad_norm: true}
program:
- step
- save_model: {type: sharded}
- load_model: {type: sharded}
- save_model: {type: full, rank0_only: true}
- barrier
- save_optimizer: {type: full}
- load_optimizer: {type: full}
- step
