/* What the Python part calls, through ctypes. Any thread may call any of these. */
#ifndef SS_VGPU_HOOKS_H
#define SS_VGPU_HOOKS_H

#include <stdbool.h>
#include <stdint.h>

/* Sends JSON to the coordinator, in order with the GPU's work. */
void ss_vgpu_note(const char *json);

/* The same, and waits for the coordinator's answer. */
uint64_t ss_vgpu_ask(const char *json);

/* Ends the launch with exit 3. `what` is a noun phrase: "torch.cuda.CUDAGraph". */
_Noreturn void ss_vgpu_unsupported(const char *what);

/* Time passes on the host's simulated clock. */
void ss_vgpu_sleep(double seconds);

/* Origins */

/* Numbers a place in the script, from 1. The caller remembers the number: equal texts get two. */
uint32_t ss_vgpu_new_origin(const char *json);

/* What the process does from now on, in any thread, comes from there. */
void ss_vgpu_set_origin(uint32_t origin);

/* `update` is called before a thread makes a communicator, issues a group of NCCL calls or waits
 * for the GPU, so that it can set the origin. No lock of ours is held, but PyTorch's may be. It is
 * not called from threads that only watch, as NCCL's watchdog does. NULL ends the calls, which must
 * be done before the interpreter ends. */
void ss_vgpu_on_origin(void (*update)(void));

/* Cost */

/* Says what the kernels cost that were launched since the last such call, copy, GEMM, event or NCCL
 * call. It does nothing if there are none: cuBLAS's GEMMs, copies and memsets describe themselves,
 * while cuDNN's work does not. `work` is passed on; `dtype` is an ss_wire_dtype. */
void ss_vgpu_describe(uint64_t bytes, double flops, uint8_t work, uint8_t dtype);

/* Values
 *
 * A device pointer is valid on the host, and memory that was never written holds zeros. Copies,
 * memsets and NCCL calls that are small act on it at once; kernels do nothing. Each byte is true,
 * made up, or still to come from another rank. Copies and NCCL calls pass that on, and what a large
 * one writes is made up. */

/* Call before reading device memory. Waits for bytes that are still to come, and says whether any
 * of the range is made up. */
bool ss_vgpu_read(const void *at, uint64_t bytes);

/* Call on writing a whole range, so that no bytes that were to come land on it later. For a write
 * with gaps, call ss_vgpu_read() first. */
void ss_vgpu_write(const void *at, uint64_t bytes, bool made_up);

/* How many copies to the host have carried made-up bytes. The first at each origin is also reported
 * to the coordinator. */
uint64_t ss_vgpu_made_up_reads(void);

/* The most bytes that are small: in a copy, a memset or a rank's share of a floating-point NCCL
 * call [256 KiB], and in its share of an integer one [8 MiB]. The ranks of a call must agree. */
void ss_vgpu_set_small(uint64_t bytes, uint64_t integer_bytes);

#endif
