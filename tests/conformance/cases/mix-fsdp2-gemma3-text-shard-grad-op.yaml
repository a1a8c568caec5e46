torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: gemma3_text
    architectures: [Gemma3ForCausalLM]
    hidden_size: 24
    intermediate_size: 24
    num_hidden_layers: 1
    num_attention_heads: 4
    vocab_size: 117
    max_position_embeddings: 59
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 1
    head_dim: 6
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: shard_grad_op
  wrap:
    classes: [Gemma3DecoderLayer]
    names: [model.embed_tokens]
  mixed_precision: {param: fp16, reduce: bf16}
train: {seq_len: 8}
program:
- step
- eval:
    skip:
      modules: [model.layers.0.mlp]
- save_model: {type: sharded}
- load_model: {type: sharded}
- step
