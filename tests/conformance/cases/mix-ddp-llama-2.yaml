torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    hidden_size: 8
    intermediate_size: 46
    num_hidden_layers: 2
    num_attention_heads: 1
    vocab_size: 14
    max_position_embeddings: 50
    pad_token_id: 0
    num_key_value_heads: 1
    mlp_bias: true
cluster: {nodes: 1, gpus_per_node: 2}
parallel: {api: ddp, bucket_cap_mb: 0.0005}
train: {seq_len: 8, optimizer: sgd, clip_grad_norm: true, accumulate: 2}
program:
- eval
- eval
- save_optimizer: {type: full, offload_to_cpu: true}
- step
- eval:
    skip:
      modules: [model.layers.0.mlp]
- step
