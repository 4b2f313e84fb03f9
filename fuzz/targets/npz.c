/* The input is an .npz file, in which the checksums of stored members are mended. An input that starts as an .npy does
 * becomes the one member of an archive, deflated. */
#include <isa-l/crc.h>
#include <stdlib.h>
#include <string.h>
#include <zip.h>

#include "fuzz.h"

/* Places in a record of the zip directory, and in a member's own header. */
enum { METHOD_AT = 10, CHECKSUM_AT = 16, SIZE_AT = 20, HEADER_OFFSET_AT = 42, RECORD_BYTES = 46 };
enum { NAME_LENGTH_AT = 26, EXTRA_LENGTH_AT = 28, HEADER_BYTES = 30 };

static size_t field(const uint8_t *bytes, size_t width) {
    uint32_t value = 0;
    memcpy(&value, bytes, width);
    return value;
}

static void mend_checksum(const uint8_t *file, size_t size, uint8_t *record) {
    size_t header = field(record + HEADER_OFFSET_AT, 4), length = field(record + SIZE_AT, 4);
    if (field(record + METHOD_AT, 2) != ZIP_CM_STORE || header + HEADER_BYTES > size) return;
    size_t start =
        header + HEADER_BYTES + field(file + header + NAME_LENGTH_AT, 2) + field(file + header + EXTRA_LENGTH_AT, 2);
    if (start + length <= size) memcpy(record + CHECKSUM_AT, &(uint32_t){crc32_gzip_refl(0, file + start, length)}, 4);
}

static void put_deflated(const char *path, const uint8_t *member, size_t size) {
    zip_t *zip = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    if (!zip || zip_file_add(zip, "w.npy", zip_source_buffer(zip, member, size, 0), 0) < 0 ||
        zip_set_file_compression(zip, 0, ZIP_CM_DEFLATE, 1) || zip_close(zip))
        abort();
}

bool fuzz_npz(uint8_t *input, size_t size) {
    for (size_t at = 0; at + RECORD_BYTES <= size; at++)
        if (input[at] == 'P' && memcmp(input + at, "PK\1\2", 4) == 0) mend_checksum(input, size, input + at);
    if (*input == 0x93) put_deflated("input.npz", input, size);
    else fuzz_put_file("input.npz", input, size);
    return fuzz_checkpoint("input.npz", "copy.npz");
}
