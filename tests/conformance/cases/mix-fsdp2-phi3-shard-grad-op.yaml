torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: phi3
    architectures: [Phi3ForCausalLM]
    hidden_size: 20
    intermediate_size: 48
    num_hidden_layers: 2
    num_attention_heads: 2
    vocab_size: 113
    max_position_embeddings: 41
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 1
  dtype: bf16
  init: rank0
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp2
  strategy: shard_grad_op
  wrap:
    classes: [Phi3DecoderLayer]
train: {seq_len: 8, clip_grad_norm: true, accumulate: 2, no_sync: true}
program:
- step
- eval
- eval:
    skip:
      modules: [model.layers.0.mlp]
- save_model: {type: sharded}
- step
