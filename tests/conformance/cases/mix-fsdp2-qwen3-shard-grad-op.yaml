torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: qwen3
    architectures: [Qwen3ForCausalLM]
    hidden_size: 6
    intermediate_size: 5
    num_hidden_layers: 3
    num_attention_heads: 1
    vocab_size: 44
    max_position_embeddings: 63
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 1
    head_dim: 12
    attention_bias: true
  lora:
    r: 2
    targets: [q_proj, v_proj]
    dtype: fp32
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: shard_grad_op
  wrap:
    classes: [Qwen3DecoderLayer]
    min_params: 199
train: {seq_len: 8, activation_checkpointing: true}
program: [step, step, barrier, step]
