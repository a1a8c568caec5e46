#include "launch/vgpu/cudnn/backend.h"

#include "launch/vgpu/core/client.h"

#define SS_INVALID CUDNN_STATUS_BAD_PARAM

struct ss_backend {
    int type;
    bool is_final;
};

cudnnBackendDescriptor_t ss_backend_create(int type)
{
    cudnnBackendDescriptor_t descriptor = SS_HEAP_NEW(struct ss_backend);

    descriptor->type = type;
    return descriptor;
}

int ss_backend_set(cudnnBackendDescriptor_t descriptor, int64_t count, const void *elements)
{
    if (!descriptor || count < 0 || (count && !elements))
        return SS_INVALID;
    return 0;
}

int ss_backend_finalize(cudnnBackendDescriptor_t descriptor)
{
    if (!descriptor)
        return SS_INVALID;
    descriptor->is_final = true;
    return 0;
}

/* How many elements each attribute that can be read has, and the value of one that is a number. */
static bool look_up(int name, int64_t *count, int64_t *value)
{
    *count = 1;
    *value = 0;
    switch (name) {
    case CUDNN_ATTR_ENGINECFG_INTERMEDIATE_INFO:
    case CUDNN_ATTR_ENGINECFG_KNOB_CHOICES:
    case CUDNN_ATTR_ENGINE_KNOB_INFO:
    case CUDNN_ATTR_ENGINE_NUMERICAL_NOTE:
    case CUDNN_ATTR_ENGINE_LAYOUT_INFO:
    case CUDNN_ATTR_ENGINE_BEHAVIOR_NOTE:
        *count = 0;
        return true;
    case CUDNN_ATTR_OPERATIONGRAPH_ENGINE_GLOBAL_COUNT:
        *value = 1;
        return true;
    case CUDNN_ATTR_ENGINECFG_WORKSPACE_SIZE:
    case CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE:
    case CUDNN_ATTR_ENGINE_GLOBAL_INDEX:
    case CUDNN_ATTR_ENGINECFG_SHARED_MEMORY_USED:
    case CUDNN_ATTR_ENGINEHEUR_RESULTS:
    case CUDNN_ATTR_ENGINECFG_ENGINE:
    case CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG:
        return true;
    default:
        return false;
    }
}

int ss_backend_get(cudnnBackendDescriptor_t descriptor, int name, int type, int64_t capacity,
                   int64_t *count, void *elements)
{
    int64_t available, value;

    if (!descriptor)
        return SS_INVALID;
    if (!look_up(name, &available, &value))
        ss_unsupported("cudnnBackendGetAttribute's attribute %d", name);
    if (count)
        *count = available;
    if (!available || capacity < 1 || !elements)
        return 0;
    /* A descriptor is given by filling in one that the caller made. */
    if (type == CUDNN_TYPE_BACKEND_DESCRIPTOR)
        return ss_backend_finalize(*(cudnnBackendDescriptor_t *)elements);
    if (type == CUDNN_TYPE_INT64)
        *(int64_t *)elements = value;
    else
        *(int32_t *)elements = (int32_t)value;
    return 0;
}

bool ss_backend_can_execute(cudnnBackendDescriptor_t plan, cudnnBackendDescriptor_t pack)
{
    return plan && plan->type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR && plan->is_final &&
           pack && pack->type == CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR && pack->is_final;
}
