/* SS_ASAN is 1 in a build with AddressSanitizer, else 0. */
#ifndef SS_BASE_SANITIZER_H
#define SS_BASE_SANITIZER_H

#if defined(__SANITIZE_ADDRESS__)
#define SS_ASAN 1
#elif defined(__has_feature)
#define SS_ASAN __has_feature(address_sanitizer)
#else
#define SS_ASAN 0
#endif

#if SS_ASAN
#include <sanitizer/asan_interface.h>
#define SS_POISON(memory, bytes) ASAN_POISON_MEMORY_REGION(memory, bytes)
#define SS_UNPOISON(memory, bytes) ASAN_UNPOISON_MEMORY_REGION(memory, bytes)
#else
#define SS_POISON(memory, bytes) ((void)0)
#define SS_UNPOISON(memory, bytes) ((void)0)
#endif

#endif
