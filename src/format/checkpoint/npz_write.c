/* Writing .npz files. libzip pulls each member from a callback and pushes the archive to another, so no tensor is
 * copied whole, and the file is replaced as every other is. */
#include <errno.h>
#include <string.h>

#include "format/checkpoint/npz.h"

/* A fixed time, so that equal values give equal files. Zip's dates start in 1980. */
enum { MEMBER_TIME = 946684800 };

typedef struct {
    Output output;
    uint64_t size;
    bool failed; /* in Tenon's code, which has recorded why */
} Writer;

typedef struct {
    Writer *writer;
    const Item *item;
    Text header;
    const char *elements;
    uint64_t position;
    tn_scope scope;
} Member;

static zip_int64_t answer(Writer *writer, bool succeeded, uint64_t result) {
    writer->failed |= !succeeded;
    return succeeded ? (zip_int64_t)result : -1;
}

static zip_int64_t report_error(void *data, uint64_t size) {
    zip_error_t error;
    zip_error_init(&error);
    zip_error_set(&error, ZIP_ER_INTERNAL, 0);
    return zip_error_to_data(&error, data, size);
}

static zip_int64_t read_member(Member *member, void *data, uint64_t size) {
    uint64_t header_size = member->header.length, end = header_size + shape_bytes(&member->item->shape);
    bool in_header = member->position < header_size;
    size = (uint64_t)min_of((int64_t)size, (int64_t)((in_header ? header_size : end) - member->position));
    memcpy(data,
           in_header ? member->header.bytes + member->position : member->elements + (member->position - header_size),
           size);
    member->position += size;
    return (zip_int64_t)size;
}

static zip_int64_t serve_member(void *state, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    Member *member = state;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_READABLE;
    case ZIP_SOURCE_STAT: {
        zip_stat_t *facts = data;
        facts->valid |= ZIP_STAT_SIZE | ZIP_STAT_MTIME;
        facts->size = member->header.length + shape_bytes(&member->item->shape);
        facts->mtime = MEMBER_TIME;
        return sizeof *facts;
    }
    case ZIP_SOURCE_OPEN:
        member->scope = tn_open();
        member->position = 0;
        member->elements = item_elements(member->item);
        if (!member->elements) tn_close(member->scope);
        return answer(member->writer, member->elements != NULL, 0);
    case ZIP_SOURCE_READ: return read_member(member, data, size);
    case ZIP_SOURCE_CLOSE: tn_close(member->scope); return 0;
    case ZIP_SOURCE_FREE: text_free(&member->header); return 0;
    case ZIP_SOURCE_ERROR: return report_error(data, size);
    default: return -1;
    }
}

static zip_int64_t serve_archive(void *state, void *data, zip_uint64_t size, zip_source_cmd_t command) {
    Writer *writer = state;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT: ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE; return sizeof(zip_stat_t);
    case ZIP_SOURCE_WRITE:
        writer->size = (uint64_t)max_of((int64_t)writer->size, (int64_t)(writer->output.position + size));
        return answer(writer, output_write(&writer->output, data, size), size);
    case ZIP_SOURCE_TELL_WRITE: return (zip_int64_t)writer->output.position;
    case ZIP_SOURCE_SEEK_WRITE: {
        zip_int64_t position = zip_source_seek_compute_offset(writer->output.position, writer->size, data, size, NULL);
        return position < 0 ? -1 : answer(writer, output_seek(&writer->output, (uint64_t)position), 0);
    }
    case ZIP_SOURCE_ERROR: return report_error(data, size);
    default: return 0; /* there is no old archive to read, and output_close commits the new one */
    }
}

static bool fail_writing(zip_t *zip) { return fail_zip(zip_get_error(zip), TN_ERROR_IO, "cannot make the archive"); }

static bool add_source(zip_t *zip, const char *name, zip_source_t *source, bool compress) {
    /* libzip marks a name as UTF-8 by itself, and refuses to where it holds a control character. */
    zip_int64_t index = source ? zip_file_add(zip, name, source, ZIP_FL_ENC_GUESS) : -1;
    if (index < 0) zip_source_free(source);
    enum { NUMPY_LEVEL = 6 };
    return (index >= 0 && zip_set_file_compression(zip, (uint64_t)index, compress ? ZIP_CM_DEFLATE : ZIP_CM_STORE,
                                                   compress ? NUMPY_LEVEL : 0) == 0) ||
           fail_writing(zip);
}

static bool add_item(zip_t *zip, Writer *writer, const Item *item, bool compress) {
    const char *name = path_add(item->name, ".npy");
    Member *member = name ? SCOPE_ARRAY(Member, 1) : NULL;
    if (!member) return false;
    if (strlen(name) > UINT16_MAX) return fail(TN_ERROR_UNSUPPORTED, "a name in an .npz can take at most 65531 bytes");
    *member = (Member){writer, item};
    if (npy_make_header(&member->header, &item->shape) &&
        add_source(zip, name, zip_source_function(zip, serve_member, member), compress))
        return true;
    text_free(&member->header);
    return false;
}

static bool add_metadata(zip_t *zip, const Contents *contents, Text *text) {
    if (!json_object_size(contents->metadata)) return true;
    text_add(text, NPZ_COMMENT_START);
    if (!json_write(text, contents->metadata, JSON_COMPACT | JSON_ENSURE_ASCII)) return false;
    text_add(text, "}");
    if (!text_ok(text) || !check_index_size(text->length)) return false;
    /* libzip writes no archive that has no members. */
    if (text->length > UINT16_MAX || !contents->count)
        return add_source(zip, NPZ_METADATA_MEMBER, zip_source_buffer(zip, text->bytes, text->length, 0), false);
    return zip_set_archive_comment(zip, text->bytes, (uint16_t)text->length) == 0 || fail_writing(zip);
}

static bool write_archive(Writer *writer, const Contents *contents) {
    static const char empty_archive[22] = "PK\5\6";
    if (!contents->count && !json_object_size(contents->metadata))
        return output_write(&writer->output, empty_archive, sizeof empty_archive);
    errno = 0;
    zip_source_t *sink = zip_source_function_create(serve_archive, writer, NULL);
    zip_t *zip = sink ? zip_open_from_source(sink, ZIP_TRUNCATE, NULL) : NULL;
    if (!zip) {
        zip_source_free(sink);
        return fail_memory();
    }
    Text metadata = {0};
    bool written = add_metadata(zip, contents, &metadata);
    for (int i = 0; written && i < contents->count; i++)
        written = add_item(zip, writer, &contents->items[i], contents->options.compress);
    if (written && zip_close(zip) != 0) written = !writer->failed && fail_writing(zip);
    if (!written) zip_discard(zip);
    text_free(&metadata);
    return written && !writer->failed;
}

bool npz_write(const char *path, const Contents *contents) {
    Writer writer = {0};
    bool written = output_open(&writer.output, path, !contents->options.skip_sync) && write_archive(&writer, contents);
    return output_close(&writer.output, written);
}
