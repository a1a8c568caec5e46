#include "common/report/pickle.h"

#include <string.h>

#include "common/base/pickle_opcodes.h"

#define PROTOCOL 2

static void put_little_endian(ss_pickle *pickle, uint64_t value, size_t length)
{
    uint8_t bytes[sizeof value];
    for (size_t i = 0; i < length; i++)
        bytes[i] = (uint8_t)(value >> (8 * i));
    ss_text_append(&pickle->bytes, bytes, length);
}

static void put_opcode(ss_pickle *pickle, ss_pickle_opcode code)
{
    put_little_endian(pickle, code, 1);
}

static void put_number(ss_pickle *pickle, ss_pickle_opcode narrow, ss_pickle_opcode wide,
                       uint32_t number)
{
    put_opcode(pickle, number <= UINT8_MAX ? narrow : wide);
    put_little_endian(pickle, number, number <= UINT8_MAX ? 1 : sizeof number);
}

static void put_string(ss_pickle *pickle, const char *string)
{
    void **slot = ss_lookup_slot(&pickle->strings, string);
    if (*slot) {
        put_number(pickle, SS_PICKLE_BINGET, SS_PICKLE_LONG_BINGET, *(uint32_t *)*slot);
        return;
    }
    put_opcode(pickle, SS_PICKLE_BINUNICODE);
    put_little_endian(pickle, strlen(string), sizeof(uint32_t));
    ss_text_put(&pickle->bytes, string);
    uint32_t *number = *slot = SS_NEW(pickle->bytes.arena, uint32_t, 1);
    *number = ss_pickle_remember(pickle);
}

static void put_key(ss_pickle *pickle, const char *key)
{
    if (key)
        put_string(pickle, key);
}

ss_pickle ss_pickle_start(ss_arena *arena)
{
    ss_pickle pickle = {.bytes.arena = arena, .strings.arena = arena};
    put_opcode(&pickle, SS_PICKLE_PROTO);
    put_little_endian(&pickle, PROTOCOL, 1);
    return pickle;
}

void ss_pickle_stop(ss_pickle *pickle)
{
    put_opcode(pickle, SS_PICKLE_STOP);
}

void ss_pickle_begin_dict(ss_pickle *pickle, const char *key)
{
    put_key(pickle, key);
    put_opcode(pickle, SS_PICKLE_EMPTY_DICT);
    put_opcode(pickle, SS_PICKLE_MARK);
}

void ss_pickle_end_dict(ss_pickle *pickle)
{
    put_opcode(pickle, SS_PICKLE_SETITEMS);
}

void ss_pickle_begin_list(ss_pickle *pickle, const char *key)
{
    put_key(pickle, key);
    put_opcode(pickle, SS_PICKLE_EMPTY_LIST);
    put_opcode(pickle, SS_PICKLE_MARK);
}

void ss_pickle_end_list(ss_pickle *pickle)
{
    put_opcode(pickle, SS_PICKLE_APPENDS);
}

void ss_pickle_count(ss_pickle *pickle, const char *key, uint64_t value)
{
    put_key(pickle, key);
    if (value <= INT32_MAX) {
        put_number(pickle, SS_PICKLE_BININT1, SS_PICKLE_BININT, (uint32_t)value);
        return;
    }
    put_opcode(pickle, SS_PICKLE_LONG1);
    put_little_endian(pickle, sizeof value, 1);
    put_little_endian(pickle, value < INT64_MAX ? value : INT64_MAX, sizeof value);
}

void ss_pickle_pair(ss_pickle *pickle, const char *key, uint64_t first, uint64_t second)
{
    ss_pickle_count(pickle, key, first);
    ss_pickle_count(pickle, NULL, second);
    put_opcode(pickle, SS_PICKLE_TUPLE2);
}

void ss_pickle_string(ss_pickle *pickle, const char *key, const char *value)
{
    put_key(pickle, key);
    put_string(pickle, value);
}

uint32_t ss_pickle_remember(ss_pickle *pickle)
{
    put_number(pickle, SS_PICKLE_BINPUT, SS_PICKLE_LONG_BINPUT, ++pickle->remembered);
    return pickle->remembered;
}

void ss_pickle_recall(ss_pickle *pickle, const char *key, uint32_t number)
{
    put_key(pickle, key);
    put_number(pickle, SS_PICKLE_BINGET, SS_PICKLE_LONG_BINGET, number);
}
