torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: gemma
    architectures: [GemmaForCausalLM]
    hidden_size: 12
    intermediate_size: 31
    num_hidden_layers: 3
    num_attention_heads: 2
    vocab_size: 33
    max_position_embeddings: 44
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 1
    head_dim: 4
    attention_bias: true
  init: rank0
  trainable: [model.embed_tokens.weight, model.layers.*.self_attn.q_proj.weight]
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: shard_grad_op
  wrap:
    classes: [GemmaDecoderLayer]
    names: [model.layers.0.mlp, model.norm]
  mixed_precision: {reduce: bf16}
  use_orig_params: true
  sync_module_states: true
  backward_prefetch: none
train: {seq_len: 8, activation_checkpointing: true, accumulate: 3, no_sync: true}
program:
- step
- save_optimizer: {type: sharded}
- load_optimizer: {type: sharded}
- step
