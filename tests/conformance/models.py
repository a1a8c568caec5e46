"""Build a scenario's model in transformers."""

import copy
from fnmatch import fnmatchcase

import torch
import transformers
from torch import nn

DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def matches(name, globs):
    return any(fnmatchcase(name, glob) for glob in globs)


class Adapted(nn.Module):
    """A linear layer with a low-rank adapter, under peft's names and in its order of calls."""

    def __init__(self, base, rank, dtype):
        super().__init__()
        self.base_layer = base
        self.lora_dropout = nn.ModuleDict({"default": nn.Identity()})
        down = nn.Linear(base.in_features, rank, bias=False, dtype=dtype)
        up = nn.Linear(rank, base.out_features, bias=False, dtype=dtype)
        self.lora_A = nn.ModuleDict({"default": down})
        self.lora_B = nn.ModuleDict({"default": up})

    @property
    def weight(self):
        return self.base_layer.weight

    def forward(self, x):
        result = self.base_layer(x)
        x = self.lora_dropout["default"](x.to(self.lora_A["default"].weight.dtype))
        return (result + self.lora_B["default"](self.lora_A["default"](x)) * 2).to(result.dtype)


def add_adapters(model, lora):
    for name, module in list(model.named_modules()):
        parent, _, leaf = name.rpartition(".")
        if leaf in lora["targets"]:
            dtype = DTYPES.get(lora.get("dtype"), module.weight.dtype)
            setattr(model.get_submodule(parent), leaf, Adapted(module, lora.get("r", 8), dtype))


def build_model(spec, device):
    settings = {**copy.deepcopy(spec["config"]), "use_cache": False}
    config = transformers.AutoConfig.for_model(**settings)
    torch.set_default_dtype(DTYPES[spec.get("dtype", "fp32")])
    with torch.device(device):
        model = getattr(transformers, config.architectures[0])(config)
        if "lora" in spec:
            add_adapters(model, spec["lora"])
    torch.set_default_dtype(torch.float32)
    trainable = spec.get("trainable", ["*.lora_*" if "lora" in spec else "*"])
    for name, parameter in model.named_parameters():
        parameter.requires_grad_(matches(name, trainable))
    return model


def make_batch(config, train):
    size = train.get("batch", 1)
    if config.model_type == "vit":
        shape = (size, config.num_channels, config.image_size, config.image_size)
        labels = torch.randint(config.num_labels, (size,))
        return {"pixel_values": torch.randn(shape), "labels": labels}
    tokens = torch.randint(config.vocab_size, (size, train.get("seq_len", 16)))
    if config.architectures[0].endswith("ForSequenceClassification"):
        return {"input_ids": tokens, "labels": torch.randint(config.num_labels, (size,))}
    return {"input_ids": tokens, "labels": tokens}
