torch: 2.13.0
transformers: 5.17.0
model:
  config:
    model_type: t5
    architectures: [T5ForConditionalGeneration]
    vocab_size: 57
    d_model: 8
    d_ff: 30
    d_kv: 6
    num_heads: 3
    num_layers: 3
    num_decoder_layers: 1
    relative_attention_num_buckets: 8
    decoder_start_token_id: 0
  dtype: bf16
  trainable: [decoder.block.0.*, decoder.block.0.layer.0.SelfAttention.o.*, encoder.block.0.layer.0.*]
cluster: {nodes: 1, gpus_per_node: 3}
parallel:
  api: fsdp1
  strategy: hybrid_shard_zero2
  shard_size: 1
  wrap:
    classes: [T5Block]
    names: [decoder.block.0.layer.1.layer_norm, encoder.block.2.layer.1, encoder.final_layer_norm]
    min_params: 215
  mixed_precision: {reduce: fp32}
  use_orig_params: true
  sync_module_states: true
  forward_prefetch: true
train: {seq_len: 8, accumulate: 3, no_sync: true}
program:
- step
- save_optimizer: {type: full, offload_to_cpu: true}
- save_model: {type: full}
- load_model: {type: full}
- step
- step
