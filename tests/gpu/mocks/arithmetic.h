/* NCCL's types and reductions, written apart from the payload's so that each checks the other. */
#ifndef SS_TESTS_MOCK_ARITHMETIC_H
#define SS_TESTS_MOCK_ARITHMETIC_H

#include <nccl.h>

#include "tests/gpu/mocks/mock.h"

size_t mock_width(ncclDataType_t type);

/* One input after another, rounded at every hop. An average of floats scales each input first. */
void mock_reduce(ncclDataType_t type, ncclRedOp_t op, void *output, const void *const *inputs,
                 int input_count, size_t count);

#endif
