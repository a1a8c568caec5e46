torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: qwen2
    architectures: [Qwen2ForCausalLM]
    hidden_size: 24
    intermediate_size: 10
    num_hidden_layers: 4
    num_attention_heads: 4
    vocab_size: 43
    max_position_embeddings: 33
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 4
  lora:
    r: 4
    targets: [gate_proj, q_proj]
    dtype: fp32
cluster: {nodes: 1, gpus_per_node: 2}
parallel: {api: ddp, bucket_cap_mb: 0.01}
train: {seq_len: 8, activation_checkpointing: true}
program:
- step
- call: {module: model.embed_tokens}
- eval
- step
- eval
- step
