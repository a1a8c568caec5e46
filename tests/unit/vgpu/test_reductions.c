#include "launch/vgpu/api/nccl.h"
#include "tests/unit/vgpu/mock.h"

static ncclComm_t comms[2];

/* Operands and results are elements' bits. */
static uint64_t all_reduce(int dtype, int reduction, uint64_t first, uint64_t second)
{
    uint64_t operands[2] = {first, second}, results[2] = {0};

    for (int rank = 0; rank < 2; rank++)
        OK(ncclAllReduce(&operands[rank], &results[rank], 1, dtype, reduction, comms[rank], NULL));
    ss_vgpu_wait_for(results, sizeof results);
    ck_assert_uint_eq(results[0], results[1]);
    return results[0];
}

static const struct {
    int dtype, reduction;
    uint64_t first, second, result;
} cases[] = {
    {ncclUint8, ncclSum, 200, 100, 44},
    {ncclUint8, ncclMax, 200, 100, 200},
    {ncclInt8, ncclMax, 200, 100, 100},
    {ncclInt32, ncclMin, 0xffffffff, 3, 0xffffffff},
    {ncclInt32, ncclAvg, 0xfffffff9, 2, 0xfffffffe}, /* (-7 + 2) / 2 = -2 */
    {ncclInt64, ncclSum, UINT64_C(1) << 60, 1, (UINT64_C(1) << 60) + 1},
    {ncclUint64, ncclProd, 6, 7, 42},
    {ncclFloat32, ncclAvg, 0x3f800000, 0x40400000, 0x40000000}, /* 1, 3: 2 */
    {ncclFloat64, ncclProd, 0x4000000000000000, 0xc008000000000000, 0xc018000000000000},
    {ncclBfloat16, ncclSum, 0x3f80, 0xc040, 0xc000}, /* 1 - 3 */
    {ncclBfloat16, ncclSum, 0x4380, 0x3f80, 0x4380}, /* 257 ties to even */
    {ncclBfloat16, ncclSum, 0x4381, 0x3f80, 0x4382}, /* and so does 259 */
    {ncclFloat16, ncclSum, 0x03ff, 0x0001, 0x0400},  /* out of the subnormals */
    {ncclFloat16, ncclSum, 0x7bff, 0x7bff, 0x7c00},  /* to infinity */
    {ncclFloat16, ncclSum, 0x7c00, 0xfc00, 0x7fff},  /* to NaN */
    {ncclFloat8e4m3, ncclSum, 0x38, 0x40, 0x44},     /* 1 + 2 */
    {ncclFloat8e4m3, ncclSum, 0x7e, 0x7e, 0x7e},     /* 448 saturates */
    {ncclFloat8e5m2, ncclMin, 0x3c, 0xbc, 0xbc},
};

SS_TEST_LOOP(reductions_follow_the_type, SS_COUNT(cases))
{
    mock_start("H200");
    OK(ncclCommInitAll(comms, 2, NULL));
    ck_assert_uint_eq(
        all_reduce(cases[row].dtype, cases[row].reduction, cases[row].first, cases[row].second),
        cases[row].result);
}

SS_TEST(each_rank_premultiplies_by_its_own_scalar)
{
    int32_t scalars[2] = {10, 0};
    int reductions[2];

    mock_start("H200");
    OK(ncclCommInitAll(comms, 2, NULL));
    for (int rank = 0; rank < 2; rank++)
        OK(ncclRedOpCreatePreMulSum(&reductions[rank], &scalars[rank], ncclInt32,
                                    rank ? ncclScalarDevice : ncclScalarHostImmediate,
                                    comms[rank]));
    scalars[0] = scalars[1] = 100;
    ck_assert_uint_eq(all_reduce(ncclInt32, reductions[0], 2, 3), 320);
    OK(ncclRedOpDestroy(reductions[0], comms[0]));
    ck_assert_int_eq(ncclRedOpDestroy(reductions[0], comms[0]), ncclInvalidArgument);
}
