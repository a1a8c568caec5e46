title: 'T5: one embedding module reached by three names'
torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: t5
    architectures: [T5ForConditionalGeneration]
    vocab_size: 101
    d_model: 20
    d_ff: 45
    d_kv: 6
    num_heads: 3
    num_layers: 2
    num_decoder_layers: 2
    relative_attention_num_buckets: 8
    feed_forward_proj: relu
    decoder_start_token_id: 0
    tie_word_embeddings: true
  dtype: fp32
  init: all_ranks
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: full_shard
  wrap:
    classes: [T5Block]
  sync_module_states: true
train: {batch: 1, seq_len: 8, optimizer: adamw}
program: [step, step]
