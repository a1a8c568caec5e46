title: Units inside units, with state sync
torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: gpt_neox
    architectures: [GPTNeoXForCausalLM]
    vocab_size: 101
    hidden_size: 32
    intermediate_size: 70
    num_hidden_layers: 2
    num_attention_heads: 2
    rotary_pct: 0.25
    max_position_embeddings: 64
    attention_bias: true
    use_parallel_residual: true
    tie_word_embeddings: false
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [GPTNeoXLayer, GPTNeoXAttention, GPTNeoXMLP]
  sync_module_states: true
train: {batch: 1, seq_len: 8, optimizer: adamw}
program: [step, step]
