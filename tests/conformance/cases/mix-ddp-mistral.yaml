torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: mistral
    architectures: [MistralForCausalLM]
    hidden_size: 6
    intermediate_size: 50
    num_hidden_layers: 4
    num_attention_heads: 1
    vocab_size: 62
    max_position_embeddings: 50
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 1
cluster: {nodes: 1, gpus_per_node: 3}
parallel: {api: ddp, bucket_cap_mb: 0.0005, find_unused_parameters: true}
train: {seq_len: 8, optimizer: sgd, activation_checkpointing: true, accumulate: 3}
program:
- step
- save_optimizer: {type: full, offload_to_cpu: true, rank0_only: true}
- step
- call: {module: model.embed_tokens}
- step
