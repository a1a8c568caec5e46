title: 'torch 2.1: hybrid_shard with state sync'
torch: 2.1.2
transformers: 4.43.1
model:
  config:
    model_type: qwen2
    architectures: [Qwen2ForCausalLM]
    vocab_size: 101
    hidden_size: 24
    intermediate_size: 50
    num_hidden_layers: 3
    num_attention_heads: 4
    num_key_value_heads: 2
    max_position_embeddings: 64
    tie_word_embeddings: false
  dtype: fp32
  init: all_ranks
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: hybrid_shard
  wrap:
    classes: [Qwen2DecoderLayer]
  sync_module_states: true
train: {batch: 1, seq_len: 8, optimizer: adamw}
program: [step, step]
