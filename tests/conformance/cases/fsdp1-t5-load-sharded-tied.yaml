torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: t5
    architectures: [T5ForConditionalGeneration]
    vocab_size: 63
    d_model: 22
    d_ff: 46
    d_kv: 6
    num_heads: 1
    num_layers: 3
    num_decoder_layers: 2
    relative_attention_num_buckets: 8
    decoder_start_token_id: 0
    feed_forward_proj: gated-gelu
cluster: {nodes: 1, gpus_per_node: 2}
parallel:
  api: fsdp1
  strategy: shard_grad_op
  wrap:
    classes: [T5Block]
  use_orig_params: true
train: {seq_len: 8, activation_checkpointing: true, accumulate: 3, no_sync: true}
program:
- step
- save_model: {type: sharded}
- load_model: {type: sharded}
- step
