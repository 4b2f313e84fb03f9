#include "support/guarded.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "op/op.h"

typedef struct {
    char *pages;
    size_t page_bytes; /* the two forbidden ones included */
} Mapping;

static void *map_buffer(Mapping *mapping, size_t bytes, Guarding guarding) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = (size_t)round_up((int64_t)bytes, (int64_t)page);
    *mapping =
        (Mapping){mmap(NULL, usable + 2 * page, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), usable + 2 * page};
    assert_true(mapping->pages != MAP_FAILED);
    /* QEMU refuses an empty range. */
    if (usable) assert_int_equal(mprotect(mapping->pages + page, usable, PROT_READ | PROT_WRITE), 0);
    memset(mapping->pages + page, guarding.poison, usable);
    return mapping->pages + page + (guarding.guards_starts ? 0 : usable - bytes);
}

static void forbid_writes(const Mapping *mapping) {
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    assert_int_equal(mprotect(mapping->pages + page, mapping->page_bytes - 2 * page, PROT_READ), 0);
}

tn_value run_guarded(const Code *code, tn_value args, tn_value like, Guarding guarding) {
    Values tensors = values_of_leaves(TN_LIST(args, like));
    int input_count = tn_length(tn_leaves(args));
    Mapping *mappings = SCOPE_ARRAY(Mapping, tensors.count + 1);
    void **buffers = SCOPE_ARRAY(void *, tensors.count);
    for (int i = 0; i < tensors.count; i++) {
        tn_value tensor = tensors.at[i];
        buffers[i] = map_buffer(&mappings[i], (size_t)tn_size(tensor) * tn_dtype_size(tn_dtype_of(tensor)), guarding);
        if (i >= input_count) continue;
        assert_int_equal(tn_read(tensor, tn_dtype_of(tensor), buffers[i], tn_size(tensor)), TN_OK);
        if (i || !guarding.first_in_place) forbid_writes(&mappings[i]);
    }
    if (guarding.first_in_place) buffers[input_count] = buffers[0];
    bool ran =
        code->run(code, buffers, input_count, map_buffer(&mappings[tensors.count], code->workspace_bytes, guarding));
    tn_value results = ran ? TN_LIST() : value_failed();
    for (int i = input_count; ran && i < tensors.count; i++) {
        /* Byte for byte, since a bool might be neither 0 nor 1. */
        results = tn_append(results, value_take(tensor_copy_of(shape_of(tensors.at[i]), buffers[i])));
    }
    for (int i = 0; i <= tensors.count; i++) munmap(mappings[i].pages, mappings[i].page_bytes);
    return results;
}

static bool execute(const Code *code, void *const *buffers, int input_count, void *workspace) {
    return tn_execute(((const ExecutableCode *)code)->executable, (const void *const *)buffers, buffers + input_count,
                      workspace) == TN_OK;
}

ExecutableCode code_of_executable(tn_executable executable) {
    tn_executable_info info = {sizeof info};
    assert_int_equal(tn_executable_info_of(executable, &info), TN_OK);
    return (ExecutableCode){{execute, info.workspace_bytes}, executable};
}
