#include "launch/vgpu/loader/guard.h"

#include <fnmatch.h>
#include <pthread.h>
#include <string.h>

#include "launch/vgpu/core/base.h"
#include "launch/vgpu/loader/elf.h"
#include "launch/vgpu/loader/traps.h"

/* The real libraries that need a GPU, and what their functions' names look like. */
static const struct {
    const char *soname, *functions;
} libraries[] = {
    {"libcudart[.-]*", "*cuda[A-Z]*"},      {"libcublas[.-]*", "cublas[A-Z]*"},
    {"libcublasLt[.-]*", "cublasLt*"},      {"libcudnn[.-]*", "cudnn[A-Z]*"},
    {"libnccl[.-]*", "*nccl[A-Z]*"},        {"libcufft[.-]*", "cufft[A-Z]*"},
    {"libcurand[.-]*", "curand[A-Z]*"},     {"libcusolver[.-]*", "cusolver[A-Z]*"},
    {"libcusparse*", "cusparse[A-Z]*"},     {"libcufile[.-]*", "cuFile*"},
    {"libnvshmem_host*", "nvshmem*_init*"}, {"libcupti[.-]*", "cupti[A-Z]*"},
    {"libnvidia-ml.*", "nvml[A-Z]*"},
};

/* Those that need none, and tell of the library that the user really has. */
static const char *const harmless[] = {
    "*Get*Version", "*GetProperty", "*GetError[SN]*", "*GetStatus[SN]*", "*init_status",
};

typedef struct own_function {
    const char *name;
    Elf64_Addr address;
} own_function;

/* Nothing under this lock calls dlsym() or dlopen(), whose lock a constructor's thread holds. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static SS_VEC(own_function) ours;
static SS_VEC(const Elf64_Sym *) redirected; /* the libraries' symbol tables */
static unsigned long long loads_seen;

static bool matches(const char *pattern, const char *name)
{
    return fnmatch(pattern, name, 0) == 0;
}

static bool is_ours(const ss_elf *elf)
{
    return ss_elf_holds(elf, &mutex);
}

static const char *functions_of(const ss_elf *elf)
{
    for (size_t i = 0; i < SS_COUNT(libraries); i++)
        if (matches(libraries[i].soname, elf->soname))
            return libraries[i].functions;
    return NULL;
}

static int list_ours(struct dl_phdr_info *object, size_t size, void *unused)
{
    ss_elf elf;

    if (!ss_elf_open(object, &elf) || !is_ours(&elf))
        return 0;
    for (const Elf64_Sym *symbol = elf.symbols; symbol < elf.symbols + elf.symbol_count; symbol++)
        if (ss_elf_exports_function(symbol))
            SS_APPEND(ours, (own_function){elf.names + symbol->st_name,
                                           object->dlpi_addr + symbol->st_value});
    return 1;
}

/* Where calls of a real library's function go; 0 to leave them. */
static Elf64_Addr replacement(const char *name)
{
    SS_EACH (own, ours)
        if (strcmp(own->name, name) == 0)
            return own->address;
    for (size_t i = 0; i < SS_COUNT(harmless); i++)
        if (matches(harmless[i], name))
            return 0;
    return (Elf64_Addr)ss_trap_make(name);
}

static int redirect_exports(struct dl_phdr_info *object, size_t size, void *found_any)
{
    ss_elf elf;
    const char *functions = ss_elf_open(object, &elf) ? functions_of(&elf) : NULL;

    if (!functions)
        return 0;
    SS_EACH (symbols, redirected)
        if (*symbols == elf.symbols)
            return 0;
    SS_APPEND(redirected, elf.symbols);
    *(bool *)found_any = true;
    for (Elf64_Sym *symbol = elf.symbols; symbol < elf.symbols + elf.symbol_count; symbol++) {
        const char *name = elf.names + symbol->st_name;
        Elf64_Addr target =
            ss_elf_exports_function(symbol) && matches(functions, name) ? replacement(name) : 0;
        if (target)
            ss_elf_patch(&elf, &symbol->st_value, target - object->dlpi_addr);
    }
    return 0;
}

static void redirect_import(const ss_elf *elf, const Elf64_Rela *relocation)
{
    Elf64_Addr *slot = ss_elf_import_slot(elf, relocation);
    const Elf64_Sym *symbol = &elf->symbols[ELF64_R_SYM(relocation->r_info)];
    void *trap = slot ? ss_trap_find(elf->names + symbol->st_name) : NULL;

    /* A slot that another thread has yet to relocate holds a small offset, and will find the trap
     * by the symbol table. */
    if (trap && (*slot > UINT32_MAX || !elf->object->dlpi_addr))
        ss_elf_patch(elf, slot, (Elf64_Addr)trap);
}

static int redirect_imports(struct dl_phdr_info *object, size_t size, void *unused)
{
    ss_elf elf;

    if (!ss_elf_open(object, &elf) || functions_of(&elf))
        return 0;
    for (size_t table = 0; table < SS_COUNT(elf.relocations); table++)
        for (size_t i = 0; i < elf.relocations[table].count; i++)
            redirect_import(&elf, &elf.relocations[table].at[i]);
    return 0;
}

static int count_loads(struct dl_phdr_info *object, size_t size, void *loads)
{
    *(unsigned long long *)loads = object->dlpi_adds;
    return 1;
}

void ss_guard_libraries(void)
{
    unsigned long long loads = 0;
    bool found_any = false;

    pthread_mutex_lock(&mutex);
    dl_iterate_phdr(count_loads, &loads);
    if (!ours.count)
        dl_iterate_phdr(list_ours, NULL);
    if (loads != loads_seen)
        dl_iterate_phdr(redirect_exports, &found_any);
    if (found_any)
        dl_iterate_phdr(redirect_imports, NULL);
    loads_seen = loads;
    pthread_mutex_unlock(&mutex);
}

void *ss_guard_trap(const char *name)
{
    pthread_mutex_lock(&mutex);
    void *trap = ss_trap_make(name);
    pthread_mutex_unlock(&mutex);
    return trap;
}
