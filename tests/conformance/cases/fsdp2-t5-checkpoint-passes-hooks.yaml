torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: t5
    architectures: [T5ForConditionalGeneration]
    vocab_size: 127
    d_model: 7
    d_ff: 25
    d_kv: 7
    num_heads: 3
    num_layers: 3
    num_decoder_layers: 1
    relative_attention_num_buckets: 8
    decoder_start_token_id: 0
    tie_word_embeddings: false
  dtype: fp16
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    classes: [T5Block]
train: {seq_len: 8, activation_checkpointing: true}
program: [step, step, step, step]
