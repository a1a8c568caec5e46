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
    [SS_INT8] = {1, "int8", "torch.int8", "Char"},
    [SS_UINT32] = {4, "uint32", "torch.uint32", "UInt32"},
    [SS_UINT64] = {8, "uint64", "torch.uint64", "UInt64"},
    [SS_FP64] = {8, "fp64", "torch.float64", "Double"},
    [SS_FP8_E4M3] = {1, "fp8_e4m3", "torch.float8_e4m3fn", "Float8_e4m3fn"},
    [SS_FP8_E5M2] = {1, "fp8_e5m2", "torch.float8_e5m2", "Float8_e5m2"},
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
