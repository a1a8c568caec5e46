#!/bin/sh
# Two nodes; the Trainer's arguments as flags.
torchrun --nnodes=2 --nproc-per-node 4 train.py \
    --bf16 \
    --per_device_train_batch_size 3 \
    --model_max_length 1024 \
    --fsdp "shard_grad_op auto_wrap" \
    --fsdp_config '{"transformer_layer_cls_to_wrap": "LlamaDecoderLayer"}' \
    --save_strategy no >train.log 2>&1
