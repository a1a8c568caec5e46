torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: qwen3
    architectures: [Qwen3ForCausalLM]
    vocab_size: 53
    hidden_size: 16
    intermediate_size: 24
    num_hidden_layers: 2
    num_attention_heads: 2
    num_key_value_heads: 1
    max_position_embeddings: 40
    pad_token_id: 0
    head_dim: 6
cluster: {nodes: 5, gpus_per_node: 8}
parallel:
  api: fsdp1
  strategy: hybrid_shard
  use_orig_params: true
  forward_prefetch: true
  wrap:
    classes: [Qwen3DecoderLayer]
train: {seq_len: 8, clip_grad_norm: true}
program: [step, step]
