title: Llama 3 8B on one node, with state sync in 250 MiB buckets
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: llama
    architectures: [LlamaForCausalLM]
    vocab_size: 128256
    hidden_size: 4096
    intermediate_size: 14336
    num_hidden_layers: 32
    num_attention_heads: 32
    num_key_value_heads: 8
    head_dim: 128
    max_position_embeddings: 8192
    tie_word_embeddings: false
    attention_bias: false
    mlp_bias: false
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 8}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [LlamaDecoderLayer]
  sync_module_states: true
  use_orig_params: true
  mixed_precision: {param: bf16, reduce: fp32}
train: {batch: 1, seq_len: 2048, optimizer: adamw, clip_grad_norm: true}
program: [step, step]
