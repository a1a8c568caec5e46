format: 1
title: Every key of an FSDP job
source: none
torch: 2.7.1+cu126
transformers: 4.52.3
model:
  config: {model_type: llama}
  dtype: bf16
  dtypes: {"*norm*": fp32}
  extra_parameters: {cls: [1, 64]}
  ties: [[a, b]]
  trainable: ["*"]
  init: local_rank0
  retie: true
  placeholders: zeroed
  lora: {r: 8, targets: all-linear, dtype: fp32}
  weights: w
cluster: {gpu: H100, nodes: 2, gpus_per_node: 8, gpu_memory: 80GiB, host_memory: 1TB,
  intra_node: 0, inter_node: 400Gbit, timeout: 60, topology: t, profile: p}
env: {debug: detail, alloc_conf: "max_split_size_mb:128,expandable_segments:True"}
parallel:
  api: fsdp1
  strategy: hybrid_shard
  shard_size: 4
  wrap: {classes: [A], names: [b], min_params: 1e8}
  mixed_precision: {param: bf16, reduce: fp32}
  use_orig_params: true
  backward_prefetch: post
  reshard_after_forward: false
  tensor: {size: 2, plan: {"*.q": colwise}, output: dtensor}
train: {batch: 2, seq_len: 8, target_len: 4, accumulate: 2, optimizer: sgd, autocast: bf16}
profile: {process: driver}
program:
  - wrap
  - step: {accumulate: 3, skip: {modules: [a], ranks: "0-3,8"}, repeat: 2}
  - eval: {ranks: [0, 5-7]}
  - call: {module: a, grad: true, via: root}
  - all_reduce: {numel: 1}
  - wait: {seconds: 1.5}
  - save_model: {type: full, offload_to_cpu: true, rank0_only: true}
expect: {verdict: ok}
