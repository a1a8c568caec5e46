/* Unit tests on Check. A test registers itself and runs in a process of its own:
 *
 *     SS_TEST(name) { ...may use `arena`... }
 *     SS_TEST_LOOP(name, SS_COUNT(table)) { ...may use `arena` and table[row]... }
 */
#ifndef SS_TESTS_HARNESS_H
#define SS_TESTS_HARNESS_H

#include <check.h>
#include <string.h>

#include "common/base/text.h"

#define SS_UNUSED __attribute__((unused))

#define SS_TEST(name)                                                                              \
    static void test_##name(ss_arena *arena);                                                      \
    SS_TEST_REGISTER(name, 1, test_##name(ss_test_arena()))                                        \
    static void test_##name(SS_UNUSED ss_arena *arena)

#define SS_TEST_LOOP(name, rows)                                                                   \
    static void test_##name(ss_arena *arena, size_t row);                                          \
    SS_TEST_REGISTER(name, rows, test_##name(ss_test_arena(), (size_t)row))                        \
    static void test_##name(SS_UNUSED ss_arena *arena, size_t row)

#define SS_TEST_REGISTER(name, rows, call)                                                         \
    static void run_test_##name(SS_UNUSED int row)                                                 \
    {                                                                                              \
        (call);                                                                                    \
    }                                                                                              \
    __attribute__((constructor)) static void register_test_##name(void)                            \
    {                                                                                              \
        static const TTest test = {#name, run_test_##name, __FILE__, __LINE__};                    \
        ss_test_register(&test, rows);                                                             \
    }

/* `call` words the ss_error `err`, which is passed here by name. */
#define SS_ASSERT_OK(call, err) ss_test_expect(call, SS_OK, &(err), NULL, __FILE__, __LINE__)
#define SS_ASSERT_FAILS(call, status, err, fragment)                                               \
    ss_test_expect(call, status, &(err), fragment, __FILE__, __LINE__)
#define SS_ASSERT_CONTAINS(text, fragment) ss_test_contains(text, fragment, __FILE__, __LINE__)

ss_arena *ss_test_arena(void); /* the running test's, for its helpers */

/* Files of the source tree, by their path from its root. A glob must match something. */
const char *ss_test_source_path(ss_arena *arena, const char *relative);
ss_strings ss_test_glob(ss_arena *arena, const char *relative);

/* A path in an empty folder of the running test's own, which is removed after the run. */
const char *ss_test_scratch_path(ss_arena *arena, const char *name);
/* Write a file in that folder and return its path. */
const char *ss_test_write_file(ss_arena *arena, const char *name, const void *bytes, size_t length);
ss_text ss_test_read_file(ss_arena *arena, const char *path);

/* The next number below `bound` of the sequence that `*state` seeds. */
uint64_t ss_test_random(uint64_t *state, uint64_t bound);

/* For the macros above. */
void ss_test_register(const TTest *test, size_t rows);
void ss_test_contains(const char *text, const char *fragment, const char *file, int line);

/* Inline, so that the static analyzer knows the status afterwards. */
static inline void ss_test_expect(ss_status got, ss_status expected, const ss_error *err,
                                  const char *fragment, const char *file, int line)
{
    ck_assert_msg(got == expected, "%s:%d: status %d, not %d: %s", file, line, got, expected,
                  got == SS_OK ? "no failure" : err->message);
    if (fragment)
        ss_test_contains(err->message, fragment, file, line);
}

#endif
