#include <iconv.h>
#include <sys/stat.h>
#include <unistd.h>

#include "common/base/limits.h"
#include "common/base/size.h"
#include "tests/unit/base/trees.h"

#define BYTES(literal) literal, sizeof(literal) - 1
#define BOM "\xEF\xBB\xBF"
#define WIDE "\xC3\xA9\xE2\x82\xAC\xF0\x9F\x98\x80"

static ss_status read_file_of(const char *name, const char *bytes, size_t length,
                              ss_node **root_out, ss_error *err)
{
    ss_arena *arena = ss_test_arena();
    return ss_read_document(arena, ss_test_write_file(arena, name, bytes, length), root_out, err);
}

static const char *const encodings[] = {"UTF-8", "UTF-16LE", "UTF-16BE"};
static const char *const line_ends[] = {"\n", "\r\n", "\r"};

SS_TEST_LOOP(every_encoding_reads_the_same, 2 * SS_COUNT(encodings) * SS_COUNT(line_ends))
{
    const char *line_end = line_ends[row / 2 % SS_COUNT(line_ends)];
    char *source =
        ss_format(arena, "%sa: " WIDE "%s%sb: 2", row % 2 ? BOM : "", line_end, line_end);
    char encoded[64];
    char *end = encoded;
    size_t left = strlen(source);
    size_t room = sizeof encoded;
    iconv_t converter = iconv_open(encodings[row / 2 / SS_COUNT(line_ends)], "UTF-8");
    ck_assert_uint_eq(iconv(converter, &source, &left, &end, &room), 0);
    iconv_close(converter);

    ss_node *root = NULL;
    ss_error err;
    SS_ASSERT_OK(read_file_of("a.yaml", encoded, sizeof encoded - room, &root, &err), err);
    ck_assert_str_eq(as_json(root), "{\"a\": \"" WIDE "\", \"b\": 2}");
    ck_assert_uint_eq(ss_node_get(root, "b")->at.line, 3);
}

SS_TEST(latin1_in_a_comment_is_harmless)
{
    ss_node *root = NULL;
    ss_error err;
    SS_ASSERT_OK(read_file_of("a.yaml", BYTES("a: 1 # d\xE9j\xE0\nb: 2"), &root, &err), err);
    ck_assert_str_eq(as_json(root), "{\"a\": 1, \"b\": 2}");
}

static const struct {
    const char *name, *bytes;
    size_t length;
    const char *message;
} bad_files[] = {
    {"a.yaml", BYTES("# x\nb: caf\xE9"), "a.yaml:2:7: byte 0xE9 is not valid UTF-8"},
    {"a.yaml", BYTES("a: 'x # \xE9'"), "a.yaml:1:4: this text is not valid UTF-8"},
    {"a.json", BYTES("[\"#\xE9\"]"), "a.json:1:2: this text is not valid UTF-8"},
    {"a.yaml", BYTES("a: \xC0\x80"), "byte 0xC0"},
    {"a.yaml", BYTES("a: \xED\xA0\x80"), "byte 0xED"},
    {"a.yaml", BYTES("a: \xE2\x82"), "byte 0xE2"},
    {"a.yaml", BYTES("a: 1\n\0"), "a.yaml:2:1: a NUL character"},
    {"a.yaml", BYTES("\xFF\xFE\0\0x\0\0\0"), "UTF-32"},
    {"a.yaml", BYTES("\xFF\xFEx\0y"), "a.yaml:1:2: the file begins as UTF-16 but is broken"},
    {"a.yaml", BYTES("\xFE\xFF\xD8\x3D\0x"), "begins as UTF-16 but is broken"},
    {"a.JSON", BYTES("[1 2]"), "a.JSON:1:4: not valid JSON"},
    {"a.json", BYTES(""), "a.json:1:1: the JSON ends too early"},
};

SS_TEST_LOOP(a_bad_file_is_explained, SS_COUNT(bad_files))
{
    ss_node *root = NULL;
    ss_error err;
    SS_ASSERT_FAILS(
        read_file_of(bad_files[row].name, bad_files[row].bytes, bad_files[row].length, &root, &err),
        SS_EINPUT, err, bad_files[row].message);
}

static void assert_unread(const char *path, const char *message)
{
    const char *text = NULL;
    ss_error err;
    SS_ASSERT_FAILS(ss_read_text(ss_test_arena(), path, &text, &err), SS_EINPUT, err, message);
}

SS_TEST(what_is_no_file_is_refused)
{
    assert_unread(ss_test_scratch_path(arena, "absent"), "absent: cannot read it: No such file");
    assert_unread(ss_test_scratch_path(arena, "."), "this is a directory");
}

SS_TEST(file_size_is_limited)
{
    const char *path = ss_test_write_file(arena, "huge", "", 0);
    ck_assert_int_eq(truncate(path, SS_MAX_FILE_MIB * SS_MIB + 1), 0);
    assert_unread(path, "larger than the limit");
    assert_unread("/dev/zero", "larger than the limit");
}

SS_TEST(a_pipe_without_a_writer_is_empty)
{
    const char *path = ss_test_scratch_path(arena, "pipe");
    ck_assert_int_eq(mkfifo(path, S_IRWXU), 0);
    const char *text = NULL;
    ss_error err;
    SS_ASSERT_OK(ss_read_text(arena, path, &text, &err), err);
    ck_assert_str_eq(text, "");
}
