torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: gemma2
    architectures: [Gemma2ForCausalLM]
    hidden_size: 40
    intermediate_size: 57
    num_hidden_layers: 2
    num_attention_heads: 4
    vocab_size: 126
    max_position_embeddings: 53
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 1
    head_dim: 6
    attention_bias: true
  lora:
    r: 2
    targets: [up_proj, v_proj]
    dtype: fp32
cluster: {nodes: 2, gpus_per_node: 2}
parallel: {api: ddp}
train: {seq_len: 8, activation_checkpointing: true}
program: [eval, step, step]
