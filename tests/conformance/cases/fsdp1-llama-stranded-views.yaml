torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    hidden_size: 16
    intermediate_size: 19
    num_hidden_layers: 3
    num_attention_heads: 4
    vocab_size: 90
    max_position_embeddings: 68
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 4
    attention_bias: true
    mlp_bias: true
  trainable: [model.layers.0.*, model.layers.1.*]
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: no_shard
  wrap:
    classes: [LlamaDecoderLayer]
    names: [model.embed_tokens, model.layers.2.self_attn.o_proj]
  use_orig_params: true
train: {seq_len: 8, accumulate: 2}
program:
- step
- save_optimizer: {type: sharded}
- step
- save_optimizer: {type: full}
- step
