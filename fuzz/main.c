/* libFuzzer's way into the target FUZZ_TARGET. */
#include <ftw.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/table.h"
#include "fuzz.h"

/* In memory, where a small file costs least. */
static char scratch_folder[] = "/dev/shm/tenon-fuzz-XXXXXX";

static int remove_entry(const char *path, const struct stat *facts, int kind, struct FTW *place) {
    (void)facts, (void)kind, (void)place;
    return remove(path);
}

static void remove_scratch_folder(void) { nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS); }

static void ignore_trace(const char *tag, tn_value value, void *data) { (void)tag, (void)value, (void)data; }

/* The targets work in the scratch folder, so the paths on the command line must be absolute. */
static void start(void) {
    if (!mkdtemp(scratch_folder) || chdir(scratch_folder) || atexit(remove_scratch_folder)) abort();
    tn_set_threads(1);
    tn_set_debug_sink(ignore_trace, NULL);
}

int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size);
int LLVMFuzzerTestOneInput(const uint8_t *input, size_t size) {
    static bool started;
    if (!started) start();
    started = true;
    FuzzResult result = fuzz_run(FUZZ_TARGET, input, size, 0);
    /* One input in eight runs again with an allocation that fails. */
    uint64_t choice = hash_bytes(0, input, size);
    if (result.allocations && choice % 8 == 0)
        fuzz_run(FUZZ_TARGET, input, size, 1 + (int64_t)(choice / 8 % (uint64_t)result.allocations));
    return 0;
}

/* ASan knows nothing of where a mapped file ends within its last page, so the linker sends mmap and munmap here. */
// NOLINTBEGIN(bugprone-reserved-identifier)
void __asan_poison_memory_region(const volatile void *bytes, size_t size);
void __asan_unpoison_memory_region(const volatile void *bytes, size_t size);
__typeof__(mmap) __real_mmap, __wrap_mmap;
__typeof__(munmap) __real_munmap, __wrap_munmap;

static size_t rest_of_page(size_t size) { return -size % (size_t)sysconf(_SC_PAGESIZE); }

void *__wrap_mmap(void *address, size_t size, int protection, int flags, int descriptor, off_t offset) {
    char *bytes = __real_mmap(address, size, protection, flags, descriptor, offset);
    if (bytes != MAP_FAILED && descriptor >= 0) __asan_poison_memory_region(bytes + size, rest_of_page(size));
    return bytes;
}

int __wrap_munmap(void *bytes, size_t size) {
    __asan_unpoison_memory_region((char *)bytes + size, rest_of_page(size));
    return __real_munmap(bytes, size);
}
// NOLINTEND(bugprone-reserved-identifier)
