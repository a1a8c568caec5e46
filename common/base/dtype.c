#include "common/base/dtype.h"

static const struct {
    uint64_t bytes;
    const char *name, *torch_name, *scalar_name;
} dtypes[SS_DTYPE_COUNT] = {
    [SS_NO_DTYPE] = {0, "none", "None", "Undefined"},
    [SS_FP32] = {4, "fp32", "torch.float32", "Float"},
    [SS_BF16] = {2, "bf16", "torch.bfloat16", "BFloat16"},
    [SS_FP16] = {2, "fp16", "torch.float16", "Half"},
    [SS_INT32] = {4, "int32", "torch.int32", "Int"},
    [SS_INT64] = {8, "int64", "torch.int64", "Long"},
    [SS_BOOL] = {1, "bool", "torch.bool", "Bool"},
    [SS_UINT8] = {1, "uint8", "torch.uint8", "Byte"},
};

uint64_t ss_dtype_bytes(ss_dtype dtype)
{
    return dtypes[dtype].bytes;
}

const char *ss_dtype_name(ss_dtype dtype)
{
    return dtypes[dtype].name;
}

const char *ss_dtype_torch_name(ss_dtype dtype)
{
    return dtypes[dtype].torch_name;
}

const char *ss_dtype_scalar_name(ss_dtype dtype)
{
    return dtypes[dtype].scalar_name;
}
