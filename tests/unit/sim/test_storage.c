#include "sim/storage.h"
#include "tests/unit/harness.h"

SS_TEST(a_freed_buffer_serves_the_next_of_about_its_size)
{
    ss_storage storage = {0};
    void *first = ss_storage_take(&storage, 1000);
    ss_storage_give(&storage, first);
    ck_assert_ptr_ne(ss_storage_take(&storage, 1025), first);
    ck_assert_ptr_eq(ss_storage_take(&storage, 1024), first);
    ck_assert_ptr_ne(ss_storage_take(&storage, 1024), first);
    ss_storage_release_all(&storage);
}

SS_TEST(live_buffers_never_overlap)
{
    enum { SLOTS = 16 };
    ss_storage storage = {0};
    uint8_t *data[SLOTS] = {0};
    uint64_t bytes[SLOTS] = {0};
    uint64_t seed = 1;
    for (int turn = 0; turn < 500; turn++) {
        uint8_t slot = (uint8_t)ss_test_random(&seed, SLOTS);
        if (data[slot]) {
            ck_assert(data[slot][0] == slot && data[slot][bytes[slot] - 1] == slot);
            ss_storage_give(&storage, data[slot]);
        }
        bytes[slot] = 1 + ss_test_random(&seed, UINT64_C(1) << ss_test_random(&seed, 24));
        data[slot] = memset(ss_storage_take(&storage, bytes[slot]), slot, bytes[slot]);
    }
    ss_storage_release_all(&storage);
}
