torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: mixtral
    architectures: [MixtralForCausalLM]
    hidden_size: 16
    intermediate_size: 8
    num_hidden_layers: 2
    num_attention_heads: 2
    vocab_size: 74
    max_position_embeddings: 51
    pad_token_id: 0
    tie_word_embeddings: false
    num_key_value_heads: 1
    num_local_experts: 3
    num_experts_per_tok: 3
  init: meta
cluster: {nodes: 1, gpus_per_node: 2}
parallel: {api: ddp, bucket_cap_mb: 0.01}
train: {seq_len: 8, optimizer: sgd}
program:
- step
- eval
- step
- save_optimizer: {type: sharded}
- load_optimizer: {type: sharded}
- save_model: {type: sharded}
- save_optimizer: {type: full}
- step
