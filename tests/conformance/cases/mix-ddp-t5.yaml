torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: t5
    architectures: [T5ForConditionalGeneration]
    vocab_size: 118
    d_model: 13
    d_ff: 28
    d_kv: 3
    num_heads: 2
    num_layers: 1
    num_decoder_layers: 2
    relative_attention_num_buckets: 8
    decoder_start_token_id: 0
    feed_forward_proj: gated-gelu
    tie_word_embeddings: false
  init: meta
  trainable: [decoder.block.0.layer.1.*]
cluster: {nodes: 1, gpus_per_node: 3}
parallel: {api: ddp, bucket_cap_mb: 0.01}
train: {seq_len: 8, clip_grad_norm: true, accumulate: 3, no_sync: true}
program:
- eval
- save_model: {type: sharded}
- save_model: {type: full, offload_to_cpu: true}
- step
