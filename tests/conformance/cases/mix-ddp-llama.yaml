torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    hidden_size: 10
    intermediate_size: 14
    num_hidden_layers: 1
    num_attention_heads: 1
    vocab_size: 12
    max_position_embeddings: 68
    pad_token_id: 0
    tie_word_embeddings: true
    num_key_value_heads: 1
    mlp_bias: true
  dtype: fp16
cluster: {nodes: 1, gpus_per_node: 3}
parallel: {api: ddp, find_unused_parameters: true}
train: {seq_len: 8, optimizer: sgd, activation_checkpointing: true, clip_grad_norm: true}
program:
- save_optimizer: {type: full}
- load_optimizer: {type: full}
- save_optimizer: {type: sharded}
- save_model: {type: full, rank0_only: true}
- save_optimizer: {type: full}
- load_optimizer: {type: full}
- step
