title: Full and sharded saves after meta initialisation
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: qwen2
    architectures: [Qwen2ForCausalLM]
    vocab_size: 101
    hidden_size: 24
    intermediate_size: 50
    num_hidden_layers: 2
    num_attention_heads: 4
    num_key_value_heads: 2
    max_position_embeddings: 64
    tie_word_embeddings: true
  dtype: fp32
  init: meta
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    classes: [Qwen2DecoderLayer]
train: {batch: 1, seq_len: 8, optimizer: adamw}
program:
- step
- eval
- save_model: {type: full, offload_to_cpu: true, rank0_only: true}
- save_optimizer: {type: full}
- save_model: {type: sharded}
- save_optimizer: {type: sharded}
- barrier
- step
