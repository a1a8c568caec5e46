torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    vocab_size: 53
    hidden_size: 16
    intermediate_size: 24
    num_hidden_layers: 2
    num_attention_heads: 2
    num_key_value_heads: 1
    max_position_embeddings: 40
    pad_token_id: 0
cluster: {nodes: 1, gpus_per_node: 2}
parallel: {api: ddp, bucket_cap_mb: 0.002, find_unused_parameters: true}
train: {seq_len: 8, accumulate: 2, no_sync: true}
program:
- step
- step:
    skip:
      modules: [model.layers.1.mlp]
- step
