/* A function marked so is compiled for several widths of vector, and the CPU's own is chosen. */
#ifndef SS_PAYLOAD_VECTORIZE_H
#define SS_PAYLOAD_VECTORIZE_H

#include <stdint.h> /* for __GLIBC__ */

#if defined(__x86_64__) && defined(__GLIBC__) && !defined(__clang__)
#define SS_FOR_EACH_CPU                                                                            \
    __attribute__((target_clones("arch=x86-64-v4", "arch=x86-64-v3", "default")))
#else
#define SS_FOR_EACH_CPU
#endif

#endif
