#include <fcntl.h>
#include <glob.h>
#include <signal.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/output.h"
#include "tests/unit/harness.h"

static void assert_holds(const char *path, const char *expected)
{
    ss_text text = ss_test_read_file(ss_test_arena(), path);
    ck_assert_str_eq(ss_text_string(&text), expected);
}

static mode_t mode_of(const char *path)
{
    struct stat info;
    ck_assert_int_eq(lstat(path, &info), 0);
    return info.st_mode;
}

SS_TEST(a_file_is_made_then_replaced_with_its_mode)
{
    const char *path = ss_test_scratch_path(arena, "out");
    ss_error err;
    umask(022);
    SS_ASSERT_OK(ss_write_file(path, "longer", 6, &err), err);
    ck_assert_uint_eq(mode_of(path), S_IFREG | 0644);
    ck_assert_int_eq(chmod(path, 0600), 0);
    SS_ASSERT_OK(ss_write_file(path, "new", 3, &err), err);
    assert_holds(path, "new");
    ck_assert_uint_eq(mode_of(path), S_IFREG | 0600);
}

SS_TEST(a_failed_write_leaves_the_earlier_file_alone)
{
    const char *path = ss_test_write_file(arena, "out", "earlier", 7);
    struct rlimit usual;
    ck_assert(getrlimit(RLIMIT_FSIZE, &usual) == 0 && signal(SIGXFSZ, SIG_IGN) != SIG_ERR);
    ss_error err;
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){2, usual.rlim_max});
    ss_status status = ss_write_file(path, "later", 5, &err);
    setrlimit(RLIMIT_FSIZE, &usual);

    SS_ASSERT_FAILS(status, SS_ESYSTEM, err, "out: File too large");
    assert_holds(path, "earlier");
    glob_t found;
    ck_assert_int_eq(glob(ss_test_scratch_path(arena, ".shardsim*"), 0, NULL, &found),
                     GLOB_NOMATCH);
}

SS_TEST(a_link_is_followed_whether_or_not_its_target_exists)
{
    const char *link = ss_test_scratch_path(arena, "link");
    ck_assert_int_eq(symlink("target", link), 0);
    ss_error err;
    SS_ASSERT_OK(ss_write_file(link, "one", 3, &err), err);
    SS_ASSERT_OK(ss_write_file(link, "two", 3, &err), err);
    ck_assert(S_ISLNK(mode_of(link)));
    assert_holds(ss_test_scratch_path(arena, "target"), "two");
}

SS_TEST(a_pipe_is_written_in_place)
{
    const char *path = ss_test_scratch_path(arena, "pipe");
    ck_assert_int_eq(mkfifo(path, S_IRWXU), 0);
    int reader = open(path, O_RDONLY | O_NONBLOCK);
    ss_error err;
    SS_ASSERT_OK(ss_write_file(path, "sent", 5, &err), err);
    char received[8] = "";
    ck_assert_int_eq(read(reader, received, sizeof received), 5);
    ck_assert_str_eq(received, "sent");
    close(reader);
}

SS_TEST(a_redirected_descriptor_keeps_what_it_holds)
{
    const char *path = ss_test_write_file(arena, "log", "first ", 6);
    int file = open(path, O_WRONLY | O_APPEND);
    ss_error err;
    SS_ASSERT_OK(ss_write_file(ss_format(arena, "/dev/fd/%d", file), "second", 6, &err), err);
    close(file);
    assert_holds(path, "first second");
}

static const char *const unwritable[][2] = {
    {"absent/out", "No such file"}, {".", "Is a directory"}, {"loop", "levels of symbolic links"}};

SS_TEST_LOOP(an_impossible_path_is_reported, SS_COUNT(unwritable))
{
    ck_assert_int_eq(symlink("loop", ss_test_scratch_path(arena, "loop")), 0);
    ss_error err;
    SS_ASSERT_FAILS(ss_write_file(ss_test_scratch_path(arena, unwritable[row][0]), "x", 1, &err),
                    SS_ESYSTEM, err, unwritable[row][1]);
}
