torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: t5
    architectures: [T5ForConditionalGeneration]
    vocab_size: 129
    d_model: 15
    d_ff: 5
    d_kv: 3
    num_heads: 3
    num_layers: 2
    num_decoder_layers: 2
    relative_attention_num_buckets: 8
    decoder_start_token_id: 0
    tie_word_embeddings: false
  init: rank0
cluster: {nodes: 1, gpus_per_node: 3}
parallel: {api: ddp, bucket_cap_mb: 25, find_unused_parameters: true}
train: {seq_len: 8, optimizer: sgd, accumulate: 3, no_sync: true}
program:
- step
- step
- step
- eval
- save_optimizer: {type: sharded}
- step
