torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: qwen2
    architectures: [Qwen2ForCausalLM]
    hidden_size: 10
    intermediate_size: 16
    num_hidden_layers: 2
    num_attention_heads: 1
    vocab_size: 121
    max_position_embeddings: 63
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 1
  dtype: fp16
  init: meta
cluster: {nodes: 2, gpus_per_node: 2}
parallel: {api: ddp, bucket_cap_mb: 0.0005}
train: {seq_len: 8, clip_grad_norm: true}
program:
- step
- call: {module: model.embed_tokens}
- step
