#include "launch/vgpu/core/graphs.h"

#include <stdlib.h>

#include "launch/vgpu/core/client.h"
#include "launch/vgpu/core/work.h"

struct CUuserObject_st {
    void *data;
    void (*destroy)(void *);
    atomic_uint references;
};

struct CUgraph_st {
    ss_capture capture;
    atomic_uint handles;
    SS_VEC(cudaUserObject_t) objects; /* once for each reference */
    SS_VEC(cudaStream_t) streams;     /* in the capture; the first began it */
};

static SS_VEC(cudaGraph_t) captures;
static uint64_t graph_count;

void ss_graph_join(uint64_t id, cudaStream_t stream)
{
    SS_EACH (graph, captures)
        if ((*graph)->capture.id == id && !stream->capture) {
            stream->capture = &(*graph)->capture;
            SS_APPEND((*graph)->streams, stream);
        }
}

int ss_capture_begin(cudaStream_t stream)
{
    SS_CHECK(ss_stream_resolve(&stream, NULL));
    SS_LOCKED;
    if (stream == stream->device->default_stream)
        return cudaErrorStreamCaptureUnsupported;
    if (stream->capture)
        return cudaErrorIllegalState;
    ss_work_flush();
    cudaGraph_t graph = SS_HEAP_NEW(struct CUgraph_st);
    graph->capture = (ss_capture){++graph_count, graph};
    graph->handles = 1;
    SS_APPEND(captures, graph);
    ss_graph_join(graph->capture.id, stream);
    return cudaSuccess;
}

int ss_capture_end(cudaStream_t stream, cudaGraph_t *graph_out)
{
    SS_CHECK(graph_out ? ss_stream_resolve(&stream, NULL) : cudaErrorInvalidValue);
    SS_LOCKED;
    cudaGraph_t graph = stream->capture ? stream->capture->graph : NULL;
    if (!graph || graph->streams.at[0] != stream)
        return cudaErrorIllegalState;
    ss_work_flush();
    SS_EACH (member, graph->streams)
        (*member)->capture = NULL;
    for (size_t i = 0; i < captures.count; i++)
        if (captures.at[i] == graph)
            captures.at[i] = captures.at[--captures.count];
    *graph_out = graph;
    return cudaSuccess;
}

int ss_capture_info(cudaStream_t stream, int *status, unsigned long long *id, cudaGraph_t *graph)
{
    SS_CHECK(status ? ss_stream_resolve(&stream, NULL) : cudaErrorInvalidValue);
    SS_LOCKED;
    *status = stream->capture ? cudaStreamCaptureStatusActive : cudaStreamCaptureStatusNone;
    if (stream->capture && id)
        *id = stream->capture->id;
    if (stream->capture && graph)
        *graph = stream->capture->graph;
    return cudaSuccess;
}

int ss_graph_instantiate(cudaGraph_t *executable_out, cudaGraph_t graph)
{
    if (!executable_out || !graph)
        return cudaErrorInvalidValue;
    graph->handles++;
    *executable_out = graph;
    return cudaSuccess;
}

int ss_graph_destroy(cudaGraph_t graph)
{
    if (!graph)
        return cudaErrorInvalidValue;
    if (--graph->handles == 0) {
        SS_EACH (object, graph->objects)
            ss_user_object_release(*object, 1);
        free(graph->objects.at);
        free(graph->capture.records.at);
        free(graph->streams.at);
        free(graph);
    }
    return cudaSuccess;
}

int ss_graph_nodes(cudaGraph_t graph, void **nodes, size_t *count)
{
    if (!graph || !count)
        return cudaErrorInvalidValue;
    if (nodes)
        ss_unsupported("listing a CUDA graph's nodes with cudaGraphGetNodes");
    SS_LOCKED;
    *count = graph->capture.records.count;
    return cudaSuccess;
}

int ss_graph_launch(cudaGraph_t graph, cudaStream_t stream)
{
    SS_CHECK(graph ? ss_stream_resolve(&stream, NULL) : cudaErrorInvalidValue);
    SS_LOCKED;
    SS_EACH (record, graph->capture.records)
        ss_work_submit(stream, *record);
    ss_flush();
    return cudaSuccess;
}

int ss_user_object_create(cudaUserObject_t *object_out, void *data, void (*destroy)(void *),
                          unsigned references)
{
    if (!object_out || !destroy || !references)
        return cudaErrorInvalidValue;
    *object_out = SS_HEAP_NEW(struct CUuserObject_st);
    **object_out = (struct CUuserObject_st){data, destroy, references};
    return cudaSuccess;
}

int ss_user_object_release(cudaUserObject_t object, unsigned references)
{
    if (!object || !references)
        return cudaErrorInvalidValue;
    if (atomic_fetch_sub(&object->references, references) == references) {
        object->destroy(object->data);
        free(object);
    }
    return cudaSuccess;
}

int ss_graph_retain(cudaGraph_t graph, cudaUserObject_t object, unsigned references, bool moves)
{
    if (!graph || !object || !references)
        return cudaErrorInvalidValue;
    SS_LOCKED;
    if (!moves)
        object->references += references;
    while (references--)
        SS_APPEND(graph->objects, object);
    return cudaSuccess;
}
