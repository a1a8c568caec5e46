#include "launch/vgpu/loader/traps.h"

#include <string.h>

#include "launch/vgpu/core/client.h"

#define TRAP_COUNT 16384
#define TRAP_BYTES 8
#define TEXT(x) #x
#define NUMBER(x) TEXT(x)

/* Each trap is one call, whose return address tells it from the others. */
#if defined(__x86_64__)
#define TRAP "push %rax\n call ss_trap_sprung\n"
#else
#define TRAP "bl ss_trap_sprung\n nop\n"
#endif

/* clang-format off */
__asm__(".pushsection .text\n .balign " NUMBER(TRAP_BYTES) "\n"
        ".globl ss_traps\n .hidden ss_traps\n ss_traps:\n"
        ".rept " NUMBER(TRAP_COUNT) "\n" TRAP ".balign " NUMBER(TRAP_BYTES) "\n .endr\n"
        ".popsection");
/* clang-format on */

extern char ss_traps[] __attribute__((visibility("hidden")));
_Noreturn void ss_trap_sprung(void) __attribute__((visibility("hidden"), used));

static const char *names[TRAP_COUNT]; /* a hash table */
static size_t name_count;

void ss_trap_sprung(void)
{
    ss_unsupported("%s", names[((char *)__builtin_return_address(0) - ss_traps) / TRAP_BYTES]);
}

static size_t slot_of(const char *name)
{
    size_t slot = 0;

    for (const char *letter = name; *letter; letter++)
        slot = (31 * slot + (unsigned char)*letter) % (TRAP_COUNT - 3);
    while (names[slot] && strcmp(names[slot], name) != 0)
        slot = (slot + 1) % TRAP_COUNT;
    return slot;
}

void *ss_trap_find(const char *name)
{
    size_t slot = slot_of(name);

    return names[slot] ? ss_traps + slot * TRAP_BYTES : NULL;
}

void *ss_trap_make(const char *name)
{
    size_t slot = slot_of(name), bytes = strlen(name) + 1;

    if (!names[slot]) {
        if (++name_count == TRAP_COUNT)
            ss_unsupported("NVIDIA libraries with more than %d functions", TRAP_COUNT);
        names[slot] = memcpy(ss_heap_alloc(bytes), name, bytes);
    }
    return ss_traps + slot * TRAP_BYTES;
}
