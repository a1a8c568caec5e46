torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    hidden_size: 24
    intermediate_size: 33
    num_hidden_layers: 2
    num_attention_heads: 4
    vocab_size: 81
    max_position_embeddings: 37
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 4
    attention_bias: true
  trainable: [model.layers.*.input_layernorm.weight, model.layers.0.self_attn.o_proj.*, model.layers.1.self_attn.*,
    model.layers.1.self_attn.o_proj.*]
cluster: {nodes: 1, gpus_per_node: 3}
parallel: {api: ddp, bucket_cap_mb: 0.0005}
train: {seq_len: 8, accumulate: 3, no_sync: true}
program:
- step
- step
- save_model:
    ranks: [0]
- barrier
- save_model: {type: sharded}
- step
- step
