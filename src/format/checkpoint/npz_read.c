/* Reading .npz files. A member that is stored as it is comes straight from the mapped file, and libzip reads the rest.
 */
#include <errno.h>
#include <isa-l/crc.h>
#include <string.h>

#include "format/checkpoint/npz.h"

enum { DEFLATE_MAX_RATIO = 1032, METADATA_MAX_GROWTH = 1 << 20 };

/* A zip_t serves one thread at a time. A read takes the idle one or opens its own, so none waits for another, and a
 * forked child finds nothing locked. */
typedef struct {
    zip_t *_Atomic idle;
} Reader;

typedef struct {
    uint64_t index, size;
    const uint8_t *stored; /* its bytes in the mapped file, or NULL */
    uint32_t checksum;
    atomic_bool verified;
} Member;

/* Goes through the file's members in order. */
typedef struct {
    const Mapping *file;
    uint64_t position;  /* of the next member's own header, if members follow each other as NumPy writes them */
    uint64_t unclaimed; /* what earlier members have left of the file, so that no claim can cause a large allocation */
} Walk;

bool fail_zip(zip_error_t *error, tn_status status, const char *meaning) {
    if (errno == ENOMEM || zip_error_code_zip(error) == ZIP_ER_MEMORY) return fail_memory();
    return fail(status, "%s: %s", meaning, zip_error_strerror(error));
}

static bool fail_reading(zip_error_t *error) {
    return fail_zip(error, TN_ERROR_FORMAT, "it is damaged, truncated or no .npz file");
}

/* From the mapping and not the path, which may name another file by now. */
static zip_t *open_zip(const Mapping *file) {
    zip_error_t error;
    zip_error_init(&error);
    errno = 0;
    zip_source_t *source = zip_source_buffer_create(file->bytes, file->size, 0, &error);
    zip_t *zip = source ? zip_open_from_source(source, ZIP_RDONLY, &error) : NULL;
    if (!zip) {
        fail_reading(&error);
        zip_source_free(source);
    }
    zip_error_fini(&error);
    return zip;
}

static void replace_idle(Reader *reader, zip_t *zip) {
    zip_t *surplus = atomic_exchange(&reader->idle, zip);
    if (surplus) zip_discard(surplus);
}

static bool read_exactly(zip_file_t *member, void *bytes, uint64_t size) {
    for (uint64_t done = 0; done < size;) {
        /* In steps, so that the checksum finds the bytes in the cache. */
        zip_int64_t step = zip_fread(member, (char *)bytes + done, (uint64_t)min_of((int64_t)(size - done), 256 << 10));
        if (step < 0) return fail_reading(zip_file_get_error(member));
        if (!step) return fail_format("it is shorter than the archive declares");
        done += (uint64_t)step;
    }
    return true;
}

/* libzip compares the checksum on reaching the end. */
static bool read_to_end(zip_file_t *member) {
    char rest[4096];
    zip_int64_t step;
    do step = zip_fread(member, rest, sizeof rest);
    while (step > 0);
    return step == 0 || fail_reading(zip_file_get_error(member));
}

/* Reads `size` bytes from `offset` in a member, which is at most NPY_HEADER_MAX_BYTES. */
static bool read_member(zip_t *zip, uint64_t index, uint64_t offset, void *bytes, uint64_t size, bool verify) {
    uint8_t *skipped = memory_alloc(offset);
    if (!skipped) return false;
    errno = 0;
    zip_file_t *member = zip_fopen_index(zip, index, 0);
    bool read = member ? read_exactly(member, skipped, offset) && read_exactly(member, bytes, size) &&
                             (!verify || read_to_end(member))
                       : fail_reading(zip_get_error(zip));
    if (member) zip_fclose(member);
    memory_free(skipped);
    return read;
}

static Tensor *read_stored(Member *member, const Entry *entry, const Box *box) {
    if (!member->verified && crc32_gzip_refl(0, member->stored, member->size) != member->checksum)
        return failure_record(TN_ERROR_FORMAT, "its checksum is wrong; the file is damaged"), NULL;
    member->verified = true;
    return entry_extract(entry, member->stored + entry->offset, entry->file, box);
}

static Tensor *read_tensor(const Archive *archive, const Entry *entry, const Box *box) {
    Member *member = (Member *)entry->detail;
    if (member->stored) return read_stored(member, entry, box);
    Reader *reader = archive->state;
    Tensor *stored = tensor_new(&entry->shape);
    if (!stored) return NULL;
    zip_t *zip = atomic_exchange(&reader->idle, NULL);
    if (!zip) zip = open_zip(entry->file);
    bool read = zip && read_member(zip, member->index, entry->offset, stored->data, entry->bytes, true);
    replace_idle(reader, zip);
    Tensor *tensor = read ? entry_extract(entry, stored->data, stored, box) : NULL;
    if (tensor && tensor->base && !shape_same_dims(&box->shape, &entry->shape)) { /* a part should not keep the whole */
        Tensor *view = tensor;
        tensor = tensor_copy_of(&view->shape, view->data);
        release(view);
    }
    release(stored);
    return tensor;
}

/* libzip does not tell where a member's data is. NULL if it is compressed, or not where the walk expects it. */
static const uint8_t *step_over(Walk *walk, const zip_stat_t *member) {
    enum { HEADER_BYTES = 30, LENGTHS_AT = 26 };
    const uint8_t *header = walk->file->bytes + walk->position;
    uint64_t left = walk->file->size - walk->position;
    uint16_t lengths[2]; /* of the name, and of the extra fields */
    if (left < HEADER_BYTES || memcmp(header, "PK\3\4", 4) != 0) return NULL;
    memcpy(lengths, header + LENGTHS_AT, sizeof lengths);
    uint64_t data_at = (uint64_t)HEADER_BYTES + lengths[0] + lengths[1];
    if (data_at > left || member->comp_size > left - data_at || lengths[0] != strlen(member->name) ||
        memcmp(header + HEADER_BYTES, member->name, lengths[0]) != 0)
        return NULL;
    walk->position += data_at + member->comp_size;
    return member->comp_method == ZIP_CM_STORE && !member->encryption_method ? header + data_at : NULL;
}

static bool add_array(Archive *archive, zip_t *zip, const zip_stat_t *member, const uint8_t *stored) {
    enum { USUAL_HEADER_BYTES = 128 };
    uint64_t available = (uint64_t)min_of((int64_t)member->size, USUAL_HEADER_BYTES), size;
    uint8_t *header = SCOPE_ARRAY(uint8_t, available);
    if (!header || !read_member(zip, member->index, 0, header, available, false) ||
        !npy_header_size(header, available, &size))
        return false;
    if (size > available &&
        !((header = SCOPE_ARRAY(uint8_t, size)) && read_member(zip, member->index, 0, header, size, false)))
        return false;
    Entry entry = {.name = path_without(member->name, ".npy"),
                   .file = archive->files.at[0],
                   .detail = arena_copy(&archive->arena, &(Member){member->index, member->size, stored, member->crc}, 1,
                                        sizeof(Member))};
    return entry.name && entry.detail && npy_parse(&entry, header, member->size) && archive_add(archive, &entry);
}

static bool add_metadata(Archive *archive, const char *bytes, uint64_t size) {
    json_t *json = json_parse_object(bytes, size, "its metadata");
    bool added = json && archive_add_metadata(archive, json_object_get(json, "__metadata__"));
    json_decref(json);
    return added;
}

static bool add_member(Archive *archive, zip_t *zip, const zip_stat_t *member, Walk *walk) {
    const uint8_t *stored = step_over(walk, member);
    bool is_metadata = strcmp(member->name, NPZ_METADATA_MEMBER) == 0;
    if (!is_metadata && !path_ends_with(member->name, ".npy")) return true;
    if (member->comp_method != ZIP_CM_STORE && member->comp_method != ZIP_CM_DEFLATE)
        return fail(TN_ERROR_UNSUPPORTED, "it is compressed by a method other than deflate");
    if (member->comp_size > walk->unclaimed ||
        member->size > member->comp_size * (member->comp_method == ZIP_CM_STORE ? 1 : DEFLATE_MAX_RATIO))
        return fail_format("it declares more bytes than the file can hold");
    walk->unclaimed -= member->comp_size;
    if (!is_metadata) return add_array(archive, zip, member, stored);
    if (member->size > walk->file->size + METADATA_MAX_GROWTH)
        return fail(TN_ERROR_UNSUPPORTED, "compressed metadata can be at most 1 MiB larger than the whole file");
    char *text = check_index_size(member->size) ? SCOPE_ARRAY(char, member->size) : NULL;
    return text && read_member(zip, member->index, 0, text, member->size, true) &&
           add_metadata(archive, text, member->size);
}

static bool add_members(Archive *archive, zip_t *zip, const Mapping *file) {
    Walk walk = {file, .unclaimed = file->size};
    for (zip_int64_t i = 0; i < zip_get_num_entries(zip, 0); i++) {
        zip_stat_t member;
        if (zip_stat_index(zip, (uint64_t)i, ZIP_FL_ENC_RAW, &member)) return fail_reading(zip_get_error(zip));
        tn_scope scope = tn_open();
        bool added = add_member(archive, zip, &member, &walk);
        tn_close(scope);
        if (added) continue;
        failure_prefix("member \"%s\"", member.name);
        return false;
    }
    int length;
    const char *comment = zip_get_archive_comment(zip, &length, ZIP_FL_ENC_RAW);
    return !comment || strncmp(comment, NPZ_COMMENT_START, strlen(NPZ_COMMENT_START)) != 0 ||
           add_metadata(archive, comment, (uint64_t)length);
}

static void close_reader(void *state) { replace_idle(state, NULL); }

bool npz_open(Archive *archive) {
    const Mapping *file = archive_map(archive, archive->path, false);
    Reader *reader = file ? ARENA_ARRAY(&archive->arena, Reader, 1) : NULL;
    zip_t *zip = reader ? open_zip(file) : NULL;
    if (!zip) return false;
    reader->idle = zip;
    archive->state = reader;
    archive->read = read_tensor;
    archive->close = close_reader;
    return add_members(archive, zip, file);
}
