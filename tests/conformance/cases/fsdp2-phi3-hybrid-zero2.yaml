title: hybrid_shard_zero2 with shard groups of two
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: phi3
    architectures: [Phi3ForCausalLM]
    vocab_size: 101
    hidden_size: 24
    intermediate_size: 50
    num_hidden_layers: 2
    num_attention_heads: 4
    num_key_value_heads: 2
    max_position_embeddings: 64
    tie_word_embeddings: false
    pad_token_id: 0
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 6}
parallel:
  api: fsdp2
  strategy: hybrid_shard_zero2
  wrap:
    classes: [Phi3DecoderLayer]
  shard_size: 2
train: {batch: 1, seq_len: 8, optimizer: adamw, clip_grad_norm: true}
program: [step, step]
