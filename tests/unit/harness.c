#include "tests/unit/harness.h"

#include <ftw.h>
#include <glob.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

enum { TIMEOUT_SECONDS = 120, OPEN_FOLDERS = 16 };

static Suite *suite;
static ss_arena *test_arena;
static char run_folder[PATH_MAX];
static char *test_folder;

static void begin_test(void)
{
    test_arena = ss_arena_create();
    test_folder = NULL;
}

static void end_test(void)
{
    ss_arena_free(test_arena);
}

static Suite *the_suite(void)
{
    if (!suite)
        suite = suite_create("shardsim");
    return suite;
}

/* A case for each test, so that CK_RUN_CASE picks a test by name. */
void ss_test_register(const TTest *test, size_t rows)
{
    TCase *test_case = tcase_create(test->name);
    tcase_add_checked_fixture(test_case, begin_test, end_test);
    tcase_set_timeout(test_case, TIMEOUT_SECONDS);
    tcase_add_loop_test(test_case, test, 0, (int)rows);
    suite_add_tcase(the_suite(), test_case);
}

ss_arena *ss_test_arena(void)
{
    return test_arena;
}

void ss_test_contains(const char *text, const char *fragment, const char *file, int line)
{
    ck_assert_msg(text && strstr(text, fragment), "%s:%d: no \"%s\" in \"%.2000s\"", file, line,
                  fragment, text ? text : "(null)");
}

const char *ss_test_source_path(ss_arena *arena, const char *relative)
{
    return ss_format(arena, "%s/%s", SS_SOURCE_DIR, relative);
}

ss_strings ss_test_glob(ss_arena *arena, const char *relative)
{
    glob_t found;
    ck_assert_msg(glob(ss_test_source_path(arena, relative), 0, NULL, &found) == 0,
                  "nothing matches %s", relative);
    ss_strings paths = {0};
    for (size_t i = 0; i < found.gl_pathc; i++)
        SS_PUSH(arena, paths, ss_format(arena, "%s", found.gl_pathv[i]));
    globfree(&found);
    return paths;
}

const char *ss_test_scratch_path(ss_arena *arena, const char *name)
{
    if (!test_folder) {
        test_folder = ss_format(test_arena, "%s/XXXXXX", run_folder);
        ck_assert_ptr_nonnull(mkdtemp(test_folder));
    }
    return ss_format(arena, "%s/%s", test_folder, name);
}

const char *ss_test_write_file(ss_arena *arena, const char *name, const void *bytes, size_t length)
{
    const char *path = ss_test_scratch_path(arena, name);
    FILE *file = fopen(path, "wb");
    ck_assert_msg(file, "cannot write %s", path);
    ck_assert(length == 0 || fwrite(bytes, length, 1, file) == 1);
    ck_assert(fclose(file) == 0);
    return path;
}

ss_text ss_test_read_file(ss_arena *arena, const char *path)
{
    FILE *file = fopen(path, "rb");
    ck_assert_msg(file, "cannot read %s", path);
    ss_text text = {.arena = arena};
    while (!feof(file) && !ferror(file)) {
        char block[BUFSIZ];
        ss_text_append(&text, block, fread(block, 1, sizeof block, file));
    }
    ck_assert_msg(!ferror(file) && fclose(file) == 0, "cannot read %s", path);
    return text;
}

/* A linear congruential generator (Knuth's MMIX constants), with its weak low bits mixed. */
uint64_t ss_test_random(uint64_t *state, uint64_t bound)
{
    *state = *state * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*state ^ (*state >> 32)) % bound;
}

static int remove_entry(const char *path, SS_UNUSED const struct stat *info, SS_UNUSED int type,
                        SS_UNUSED struct FTW *walk)
{
    return remove(path);
}

int main(void)
{
    const char *temporary = getenv("TMPDIR");
    (void)snprintf(run_folder, sizeof run_folder, "%s/shardsim-test-XXXXXX",
                   temporary ? temporary : "/tmp");
    if (!mkdtemp(run_folder)) {
        perror(run_folder);
        return EXIT_FAILURE;
    }
    SRunner *runner = srunner_create(the_suite());
    srunner_run_all(runner, CK_ENV);
    int failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    nftw(run_folder, remove_entry, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
    return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
