/* Our own declarations of NVIDIA's interfaces, under NVIDIA's names so that a test can compare them
 * with the real headers. Only what we use is declared, and an enumeration is passed as an int.
 *
 * Each library's functions are the rows of a table:
 *
 *     SS_API(name, (parameters), status)
 *
 * Its header makes a prototype of each row, and its exports.c a function that returns `status`. */
#ifndef SS_VGPU_API_API_H
#define SS_VGPU_API_API_H

#include <stddef.h>
#include <stdint.h>

#define SS_PROTOTYPE(name, parameters, status) int name parameters;
#define SS_DEFINE(name, parameters, status)                                                        \
    int name parameters                                                                            \
    {                                                                                              \
        return status;                                                                             \
    }

typedef struct CUstream_st *cudaStream_t;
typedef struct CUevent_st *cudaEvent_t;
typedef struct CUgraph_st *cudaGraph_t;
typedef struct CUuserObject_st *cudaUserObject_t;

#endif
