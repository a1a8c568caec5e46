#include "launch/vgpu/cudnn/shape.h"

int ss_dnn_shape_set(ss_dnn_shape *shape, int dtype, int format, int rank, const int *sizes,
                     const int *strides)
{
    unsigned packed = 1;

    if (!shape || !sizes || rank < 1 || rank > CUDNN_DIM_MAX)
        return CUDNN_STATUS_BAD_PARAM;
    *shape = (ss_dnn_shape){dtype, format, rank};
    for (int axis = rank - 1; axis >= 0; axis--) {
        if (sizes[axis] <= 0)
            return CUDNN_STATUS_BAD_PARAM;
        shape->sizes[axis] = sizes[axis];
        shape->strides[axis] = strides ? strides[axis] : (int)packed;
        packed *= sizes[axis];
    }
    return 0;
}

static void give(int *out, int value)
{
    if (out)
        *out = value;
}

int ss_dnn_shape_get(const ss_dnn_shape *shape, int capacity, int *dtype, int *format, int *rank,
                     int *sizes, int *strides)
{
    if (!shape || capacity < 0)
        return CUDNN_STATUS_BAD_PARAM;
    give(dtype, shape->dtype);
    give(format, shape->format);
    give(rank, shape->rank);
    for (int axis = 0; axis < shape->rank && axis < capacity; axis++) {
        give(sizes ? &sizes[axis] : NULL, shape->sizes[axis]);
        give(strides ? &strides[axis] : NULL, shape->strides[axis]);
    }
    return 0;
}
