torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: gpt_neox
    architectures: [GPTNeoXForCausalLM]
    hidden_size: 16
    intermediate_size: 44
    num_hidden_layers: 1
    num_attention_heads: 1
    vocab_size: 75
    max_position_embeddings: 35
    pad_token_id: 0
    tie_word_embeddings: true
    attention_bias: false
  dtype: bf16
  init: rank0
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    classes: [GPTNeoXLayer]
    min_params: 1466
  mixed_precision: {param: bf16}
train: {seq_len: 8, optimizer: sgd, activation_checkpointing: true, clip_grad_norm: true, accumulate: 2,
  no_sync: true}
program:
- step
- all_reduce: {numel: 3}
- save_model: {type: sharded}
- save_optimizer: {type: full}
- step
