torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: gemma
    architectures: [GemmaForCausalLM]
    hidden_size: 12
    intermediate_size: 37
    num_hidden_layers: 3
    num_attention_heads: 2
    vocab_size: 25
    max_position_embeddings: 58
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 1
    head_dim: 4
  trainable: [model.layers.2.self_attn.k_proj.*]
cluster: {nodes: 1, gpus_per_node: 2}
parallel: {api: ddp, bucket_cap_mb: 0.0005}
train: {seq_len: 8, optimizer: sgd, clip_grad_norm: true}
program:
- step
- save_optimizer: {type: sharded}
- load_optimizer: {type: sharded}
- step
- step
- step
- step
