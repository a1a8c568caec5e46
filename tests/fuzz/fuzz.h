/* A fuzz target is written once, in tests/fuzz/fuzz_NAME.c:
 *
 *     SS_FUZZ(NAME) { ...uses `arena`, `bytes` and `length`... }
 *
 * `bytes` is terminated, and may hold NULs before that. A target states what must hold with
 * SS_INVARIANT. `make fuzz` gives it to libFuzzer; `make check` runs it on every file in
 * tests/fuzz/corpus/NAME/. */
#ifndef SS_TESTS_FUZZ_H
#define SS_TESTS_FUZZ_H

#include "common/base/text.h"

#define SS_FUZZ_TARGET(name)                                                                       \
    static void fuzz_##name(__attribute__((unused)) ss_arena *arena, const char *bytes,            \
                            __attribute__((unused)) size_t length)

#ifdef SS_LIBFUZZER

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define SS_FUZZ(name)                                                                              \
    SS_FUZZ_TARGET(name);                                                                          \
    int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)                                   \
    {                                                                                              \
        ss_arena *arena = ss_arena_create();                                                       \
        fuzz_##name(arena, ss_copy_string(arena, (const char *)data, size), size);                 \
        ss_arena_free(arena);                                                                      \
        return 0;                                                                                  \
    }                                                                                              \
    SS_FUZZ_TARGET(name)

#else

#include "tests/unit/harness.h"

#define SS_FUZZ(name)                                                                              \
    SS_FUZZ_TARGET(name);                                                                          \
    SS_TEST(name##_corpus)                                                                         \
    {                                                                                              \
        ss_strings paths = ss_test_glob(arena, "tests/fuzz/corpus/" #name "/*");                   \
        SS_EACH (path, paths) {                                                                    \
            ss_text input = ss_test_read_file(arena, *path);                                       \
            fuzz_##name(arena, ss_copy_string(arena, input.bytes, input.length), input.length);    \
        }                                                                                          \
    }                                                                                              \
    SS_FUZZ_TARGET(name)

#endif
#endif
