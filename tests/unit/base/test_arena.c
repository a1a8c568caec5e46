#include <setjmp.h>
#include <stdalign.h>

#include "common/base/sanitizer.h"
#include "tests/unit/harness.h"

SS_TEST(allocations_are_zeroed_aligned_and_apart)
{
    for (size_t size = 0; size < 20000; size += 1 + size / 8) {
        char *bytes = SS_NEW(arena, char, size);
        ck_assert(bytes && (uintptr_t)bytes % alignof(max_align_t) == 0);
        size_t zeroes = 0;
        while (zeroes < size && bytes[zeroes] == 0)
            zeroes++;
        ck_assert_uint_eq(zeroes, size);
        memset(bytes, 1, size);
    }
}

SS_TEST(arrays_keep_their_items_as_they_grow_side_by_side)
{
    ss_indices arrays[3] = {0};
    for (int32_t i = 0; i < 300000; i++)
        SS_PUSH(arena, arrays[i % 3], i);
    size_t kept = 0;
    for (int32_t i = 0; i < 300000; i++)
        kept += arrays[i % 3].at[i / 3] == i;
    ck_assert_uint_eq(kept, 300000);
    ck_assert_uint_le(arrays[0].capacity, 150000);
}

#if SS_ASAN
SS_TEST(asan_sees_overruns_and_stale_pointers)
{
    char *bytes = SS_NEW(arena, char, 16);
    memset(SS_NEW(arena, char, 16), 1, 16);
    ck_assert(!__asan_address_is_poisoned(bytes + 15) && __asan_address_is_poisoned(bytes + 16));

    ss_indices items = {0};
    SS_PUSH(arena, items, 0);
    const int32_t *stale = items.at;
    for (int32_t i = 0; i < 100; i++)
        SS_PUSH(arena, items, i);
    ck_assert(__asan_address_is_poisoned(stale));
}
#endif

static jmp_buf after_panic;
static const char *panic_message;

static void catch_panic(const char *message)
{
    panic_message = ss_format(ss_test_arena(), "%s", message);
    longjmp(after_panic, 1);
}

SS_TEST(a_size_that_wraps_is_a_panic)
{
    ss_panic_set_handler(catch_panic);
    if (setjmp(after_panic) == 0)
        ss_arena_alloc(arena, SIZE_MAX / 2 + 2, 2);
    ss_panic_set_handler(NULL);
    SS_ASSERT_CONTAINS(panic_message, "out of memory");
}
