/* The input is a safetensors file. Most changes to a header change its length, so one that starts with a brace is a
 * header alone, and gets its length and as much data as its last offset asks for. */
#include <stdlib.h>
#include <string.h>

#include "base/memory.h"
#include "base/text.h"
#include "fuzz.h"

enum { MAX_DATA_BYTES = 1024 };

static int64_t last_offset(const char *header) {
    int64_t last = 0;
    while ((header = strstr(header, "data_offsets")) && (header = strchr(header, ',')))
        last = max_of(last, strtoll(++header, NULL, 10));
    return min_of(last, MAX_DATA_BYTES);
}

bool fuzz_safetensors(uint8_t *input, size_t size) {
    Text file = {0};
    bool is_header = *input == '{';
    if (is_header) text_add_bytes(&file, &(uint64_t){size}, sizeof(uint64_t));
    text_add_bytes(&file, input, size);
    for (int64_t left = is_header ? last_offset((const char *)input) : 0; left; left--) text_add_bytes(&file, &left, 1);
    if (!file.failed) fuzz_put_file("input.safetensors", file.bytes, file.length);
    bool accepted = !file.failed && fuzz_checkpoint("input.safetensors", "copy.safetensors");
    text_free(&file);
    return accepted;
}
