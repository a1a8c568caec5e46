torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: mistral
    architectures: [MistralForCausalLM]
    hidden_size: 40
    intermediate_size: 28
    num_hidden_layers: 4
    num_attention_heads: 4
    vocab_size: 89
    max_position_embeddings: 38
    pad_token_id: 0
    num_key_value_heads: 1
  trainable: [model.layers.*.mlp.down_proj.weight, model.layers.0.mlp.down_proj.*, model.layers.3.input_layernorm.*,
    model.layers.3.self_attn.q_proj.*]
cluster: {nodes: 1, gpus_per_node: 1}
parallel:
  api: fsdp2
  strategy: shard_grad_op
  wrap:
    classes: [MistralDecoderLayer]
    names: [model.layers.3.self_attn.k_proj]
    min_params: 3856
train: {seq_len: 8, clip_grad_norm: true}
program:
- step
- save_model: {type: full, rank0_only: true}
- step
- all_reduce: {numel: 3}
- save_model: {type: full}
- step
