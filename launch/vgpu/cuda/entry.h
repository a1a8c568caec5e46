/* Ways into the driver other than linking with it. */
#ifndef SS_VGPU_CUDA_ENTRY_H
#define SS_VGPU_CUDA_ENTRY_H

/* cuGetProcAddress. Every name is found, as callers look up far more than they call; one that we
 * lack ends the launch when it is called. */
int ss_entry_point(const char *name, void **function, unsigned version, int *found);

/* NVIDIA's own libraries can do nothing without this private table, which makes it the last place
 * to catch a call that has got past us. */
int ss_export_table(const void *caller);

#endif
