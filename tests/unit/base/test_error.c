#include "common/base/peers.h"
#include "tests/unit/harness.h"

static const struct {
    ss_position at;
    const char *message;
} places[] = {
    {{"a\nb", 2, 3}, "a\\nb:2:3: no\\x07"},
    {{"a", 2, 0}, "a:2: no\\x07"},
    {{"a", 0, 0}, "a: no\\x07"},
    {{NULL, 0, 0}, "no\\x07"},
};

SS_TEST_LOOP(a_message_is_one_line_after_what_is_known_of_its_place, SS_COUNT(places))
{
    ss_error err;
    ck_assert_int_eq(ss_fail_at(&err, places[row].at, "no\a"), SS_EINPUT);
    ck_assert_str_eq(err.message, places[row].message);
}

SS_TEST(a_long_message_is_cut_between_characters)
{
    ss_error err = {"\xE2\x82\xAC"};
    for (int i = 0; i < 9; i++)
        ss_fail(&err, SS_ESYSTEM, "%s%s", err.message, err.message);
    ck_assert(ss_ends_with(err.message, "\xE2\x82\xAC..."));
}

/* The view from process 2 of 3, when process 1 has failed. */
static void max_with_process_1(uint64_t *values, SS_UNUSED size_t count)
{
    values[0] = values[0] > 2 ? values[0] : 2;
}

static void broadcast_from_process_1(void *bytes, size_t length, uint32_t root)
{
    ck_assert_uint_eq(root, 1);
    if (length == sizeof(ss_status))
        *(ss_status *)bytes = SS_EUNAVAILABLE;
    else
        ss_fail(bytes, SS_EUNAVAILABLE, "first");
}

SS_TEST(peers_agree_on_the_first_failure)
{
    const ss_peers peers = {
        .index = 2, .count = 3, .max = max_with_process_1, .broadcast = broadcast_from_process_1};
    ss_error err = {"own"};
    SS_ASSERT_OK(ss_peers_agree(ss_peers_alone(), SS_OK, &err), err);
    SS_ASSERT_FAILS(ss_peers_agree(ss_peers_alone(), SS_EINPUT, &err), SS_EINPUT, err, "own");
    SS_ASSERT_FAILS(ss_peers_agree(&peers, SS_EINPUT, &err), SS_EUNAVAILABLE, err, "first");
    SS_ASSERT_FAILS(ss_peers_agree(&peers, SS_OK, &err), SS_EUNAVAILABLE, err, "first");
}
