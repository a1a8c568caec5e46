torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: gemma3_text
    architectures: [Gemma3ForCausalLM]
    vocab_size: 53
    hidden_size: 16
    intermediate_size: 24
    num_hidden_layers: 2
    num_attention_heads: 2
    num_key_value_heads: 1
    max_position_embeddings: 40
    pad_token_id: 0
    head_dim: 6
  init: meta
cluster: {nodes: 3, gpus_per_node: 8}
parallel:
  api: fsdp2
  strategy: hybrid_shard
  shard_size: 12
  wrap:
    classes: [Gemma3DecoderLayer]
  mixed_precision: {param: bf16, reduce: fp32}
train: {seq_len: 8, clip_grad_norm: true}
program:
- step
- eval
- save_model: {type: full}
- step
