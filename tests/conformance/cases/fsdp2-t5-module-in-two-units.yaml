torch: 2.7.1
transformers: 4.52.3
model:
  config:
    model_type: t5
    architectures: [T5ForConditionalGeneration]
    vocab_size: 42
    d_model: 19
    d_ff: 44
    d_kv: 5
    num_heads: 2
    num_layers: 1
    num_decoder_layers: 2
    relative_attention_num_buckets: 8
    decoder_start_token_id: 0
    feed_forward_proj: gated-gelu
    tie_word_embeddings: false
cluster: {nodes: 2, gpus_per_node: 2}
parallel:
  api: fsdp2
  strategy: full_shard
  wrap:
    classes: [T5Block, T5LayerCrossAttention, T5Stack]
    names: [encoder.block.0.layer.1.DenseReluDense.wo]
train: {seq_len: 8, clip_grad_norm: true}
program:
- step
- save_optimizer: {type: sharded}
- eval
- step
- save_optimizer: {type: full}
- step
