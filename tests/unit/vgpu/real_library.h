/* A library with a real one's name, and one that calls it. */
#ifndef SS_TESTS_VGPU_REAL_LIBRARY_H
#define SS_TESTS_VGPU_REAL_LIBRARY_H

#define SS_REAL_VERSION 12345

int cusolverNeverHeardOf(void);
int cusolverGetVersion(void);

int ss_call_unknown(void);
int ss_call_version(void);

#endif
