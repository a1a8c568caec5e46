torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: qwen2
    architectures: [Qwen2ForCausalLM]
    hidden_size: 16
    intermediate_size: 9
    num_hidden_layers: 3
    num_attention_heads: 2
    vocab_size: 32
    max_position_embeddings: 67
    pad_token_id: 0
    num_key_value_heads: 2
  trainable: [model.layers.*.self_attn.q_proj.weight, model.layers.1.*, model.layers.2.self_attn.q_proj.*]
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    classes: [Qwen2DecoderLayer]
train: {seq_len: 8, clip_grad_norm: true}
program:
- eval
- save_model: {type: full, rank0_only: true}
- step
- step
- save_optimizer: {type: full, offload_to_cpu: true, rank0_only: true}
- step
