torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    hidden_size: 32
    intermediate_size: 23
    num_hidden_layers: 3
    num_attention_heads: 4
    vocab_size: 51
    max_position_embeddings: 70
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 4
  init: rank0
cluster: {nodes: 1, gpus_per_node: 1}
parallel:
  api: fsdp2
  strategy: hybrid_shard
  shard_size: 1
  wrap:
    classes: [LlamaDecoderLayer]
train: {seq_len: 8, accumulate: 2, no_sync: true}
program:
- eval
- step
- save_optimizer: {type: sharded}
- save_optimizer: {type: full}
- step:
    skip:
      modules: [model.layers.2.mlp]
- step
