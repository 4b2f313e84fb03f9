/* Files that TensorFlow, NumPy and the safetensors package wrote (see fixtures/make_fixtures.py), and variants of them.
 */
#include <snappy-c.h>
#include <string.h>
#include <sys/stat.h>

#include "format/checkpoint/sorted_table.h"
#include "support/checkpoints.h"

#define FIXTURE(name) TEST_SOURCE_DIR "/format/fixtures/" name
#define WEIGHT "weight/.ATTRIBUTES/VARIABLE_VALUE"

static void every_type_loads(void **state) {
    (void)state;
    static const char *const paths[] = {FIXTURE("types"), FIXTURE("types.npz"), FIXTURE("types.safetensors")};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        tn_value loaded = tn_load(paths[i]);
        tn_dtype last = strstr(paths[i], ".safetensors") ? TN_C64 : TN_C128;
        assert_int_equal(tn_length(loaded), last);
        for (tn_dtype dtype = TN_BOOL; dtype <= last; dtype++)
            assert_identical(tn_get(loaded, tn_dtype_name(dtype)), counting_in(dtype, TN_DIMS(2, 3)));
    }
    assert_identical(tn_checkpoint_metadata(tn_checkpoint_open(paths[2], TN_FILE_BY_NAME)),
                     TN_GROUP({"format", tn_static_text("np")}));
}

static void foreign_types_are_listed_and_fail_only_when_asked_for(void **state) {
    (void)state;
    tn_value plain = counting_in(TN_F32, TN_DIMS(3));
    assert_identical(tn_load(FIXTURE("odd_types")),
                     TN_GROUP({"plain", plain}, {"qint32", tn_convert(plain, TN_I32)},
                              {"qint8", tn_convert(plain, TN_I8)}, {"quint16", tn_convert(plain, TN_U16)}));
    tn_checkpoint bundle = tn_checkpoint_open(FIXTURE("odd_types"), TN_FILE_BY_NAME);
    assert_string_equal(tn_static_text_of(tn_get(tn_checkpoint_contents(bundle), "text")), "string[2]");
    assert_status(tn_check(tn_checkpoint_read(bundle, "int4")), TN_ERROR_UNSUPPORTED,
                  "\"int4\": Tenon has no type for int4");
    tn_load_options options = {sizeof options, .like = TN_GROUP({"float8_e5m2", plain}), .allow_extra = true};
    assert_refused(tn_load_with(FIXTURE("odd_types"), &options), "is float8_e5m2[3], not f32[3]");

    assert_identical(tn_load(FIXTURE("odd_types.npz")), TN_GROUP({"plain", plain}));
    assert_identical(tn_checkpoint_contents(tn_checkpoint_open(FIXTURE("odd_types.npz"), TN_FILE_BY_NAME)),
                     TN_GROUP({"plain", tn_spec(TN_F32, TN_DIMS(3))}, {"pickled", tn_static_text("pickled object[1]")},
                              {"record", tn_static_text("structured[2]")}, {"text", tn_static_text("<U3[1]")}));
}

static void numpy_layouts_load(void **state) {
    (void)state;
    assert_identical(tn_load(FIXTURE("fortran.npy")), counting_in(TN_F32, TN_DIMS(2, 3, 4)));
    assert_identical(tn_load(FIXTURE("big_endian.npy")), counting_in(TN_C64, TN_DIMS(2, 3)));
    assert_identical(tn_load(FIXTURE("version3.npy")), counting_in(TN_F32, TN_DIMS(0, 3)));
    assert_identical(tn_load(FIXTURE("layouts.npz")),
                     TN_GROUP({"both", counting_in(TN_I16, TN_DIMS(2, 3, 4))}, {"scalar", F64S(TN_DIMS(), 0)}));
    tn_checkpoint file = tn_checkpoint_open(FIXTURE("fortran.npy"), TN_FILE_BY_NAME);
    assert_identical(tn_checkpoint_read_slice(file, "value", TN_INTS(1, 1, 2), TN_INTS(2, 3, 4)),
                     F32S(TN_DIMS(1, 2, 2), 18, 19, 22, 23));
}

static void partitioned_tensors_load_whole_and_in_part(void **state) {
    (void)state;
    tn_checkpoint file = tn_checkpoint_open(FIXTURE("partitioned"), TN_FILE_BY_NAME);
    assert_int_equal(tn_length(tn_checkpoint_contents(file)), 3);
    assert_identical(tn_checkpoint_read(file, "grid"), counting_in(TN_I32, TN_DIMS(4, 5)));
    assert_identical(tn_checkpoint_read(file, "row"), counting_in(TN_U8, TN_DIMS(200)));
    assert_identical(tn_checkpoint_read_slice(file, "grid", TN_INTS(0, 1), TN_INTS(3, 3)),
                     I32S(TN_DIMS(3, 2), 1, 2, 6, 7, 11, 12));
    assert_identical(tn_checkpoint_read_slice(file, "gap", TN_INTS(0), TN_INTS(2)), counting_in(TN_U8, TN_DIMS(2)));
    assert_refused(tn_checkpoint_read(file, "gap"), "its slices leave a gap");
}

static void copy_file(const char *from, const char *to) {
    FileBytes bytes = file_bytes(from);
    put_file(to, bytes.at, bytes.size);
}

static void folders_lead_to_their_checkpoint(void **state) {
    (void)state;
    tn_value weight = counting_in(TN_F32, TN_DIMS(3));
    assert_identical(tn_get(tn_load(FIXTURE("managed")), WEIGHT), weight);
    tn_load_options by_path = {sizeof by_path, .like = TN_GROUP({"weight", weight}), .allow_extra = true};
    assert_identical(tn_load_with(FIXTURE("managed"), &by_path), by_path.like);
    int64_t step;
    assert_ok(tn_latest_step(FIXTURE("managed"), &step, NULL));
    assert_int_equal(step, 10);

    mkdir("variables", 0777);
    copy_file(FIXTURE("managed/ckpt-10.index"), "variables/variables.index");
    copy_file(FIXTURE("managed/ckpt-10.data-00000-of-00001"), "variables/variables.data-00000-of-00001");
    assert_identical(tn_get(tn_load("."), WEIGHT), weight);

    assert_ok(tn_save("é\"", weight));
    put_text_file("checkpoint",
                  "\xef\xbb\xbf"
                  "all_model_checkpoint_paths: \"old\"\r\nmodel_checkpoint_path :  \"/moved/\\303\\251\\\"\"\r\n");
    assert_identical(tn_load("."), weight);
    put_text_file("checkpoint", "model_checkpoint_path: \"unfinished\\");
    assert_refused(tn_load("."), "has no model_checkpoint_path");
}

static void unaligned_data_and_loose_bools_load(void **state) {
    (void)state;
    static const char header[] = "{\"b\":{\"dtype\":\"BOOL\",\"shape\":[3],\"data_offsets\":[0,3]},\r\n"
                                 " \"x\":{\"dtype\":\"F64\",\"shape\":[1],\"data_offsets\":[3,11]},"
                                 " \"f8\":{\"dtype\":\"F8_E5M2\",\"shape\":[1],\"data_offsets\":[11,12]}}";
    for (int padding = 0; padding < 8; padding++) {
        Text file = {0};
        text_add_bytes(&file, &(uint64_t){strlen(header) + padding}, 8);
        text_printf(&file, "%s%*s", header, padding, "");
        text_add_bytes(&file,
                       "\0\1\7"
                       "\0\0\0\0\0\0\xf8\x3f"
                       "?",
                       12);
        put_file("a.safetensors", file.bytes, file.length);
        text_free(&file);
        tn_value loaded = tn_load("a.safetensors");
        assert_identical(loaded, TN_GROUP({"b", BOOLS(TN_DIMS(3), false, true, true)}, {"x", F64S(TN_DIMS(1), 1.5)}));
        assert_int_equal((uintptr_t)((const Tensor *)value_peek(tn_get(loaded, "x")))->data % 8, 0);
    }
}

static void checksum_matches_the_standard_vector(void **state) {
    (void)state;
    uint32_t checksum = checksum_add(checksum_add(0, (const uint8_t *)"1234", 4), (const uint8_t *)"56789", 5);
    assert_int_equal(checksum, 0xe3069283);
    assert_int_equal(checksum_masked(checksum), 0xc78ab0e5);
}

/* Appends a block and its trailer, and writes its handle as two varints of two bytes each. */
static void add_block(Text *table, const void *block, size_t size, uint8_t compression, uint8_t *handle) {
    size_t start = table->length;
    text_add_bytes(table, block, size);
    text_add_bytes(table, &compression, 1);
    text_add_bytes(table, &(uint32_t){checksum_masked(checksum_add(0, (uint8_t *)table->bytes + start, size + 1))}, 4);
    memcpy(handle,
           (uint8_t[]){(uint8_t)(start | 128), (uint8_t)(start >> 7), (uint8_t)(size | 128), (uint8_t)(size >> 7)}, 4);
}

static void a_snappy_index_loads(void **state) {
    (void)state;
    FileBytes plain = file_bytes(FIXTURE("types.index"));
    const uint8_t *footer = (const uint8_t *)plain.at + plain.size - 48;
    size_t data_size = (size_t)(footer[0] & 127) + (footer[1] << 7) - 5, packed_size = 2 * data_size;
    char *packed = SCOPE_ARRAY(char, packed_size);
    assert_int_equal(snappy_compress(plain.at, data_size, packed, &packed_size), SNAPPY_OK);
    uint8_t index[] = {0, 1, 4, 'z', 0, 0, 0, 0, 0, 0, 0, 0, 1, 0, 0, 0}, handles[40] = {0};
    Text table = {0};
    add_block(&table, packed, packed_size, 1, index + 4);
    add_block(&table, index + 8, 8, 0, handles);
    add_block(&table, index, sizeof index, 0, handles + 4);
    text_add_bytes(&table, handles, sizeof handles);
    text_add_bytes(&table, footer + 40, 8);
    put_file("types.index", table.bytes, table.length);
    text_free(&table);
    copy_file(FIXTURE("types.data-00000-of-00001"), "types.data-00000-of-00001");
    assert_identical(tn_load("types"), tn_load(FIXTURE("types")));
}

static void saving_over_several_shards_removes_them(void **state) {
    (void)state;
    copy_file(FIXTURE("partitioned.index"), "p.index");
    copy_file(FIXTURE("partitioned.data-00002-of-00003"), "p.data-00002-of-00003");
    put_text_file("p.data-notes", "mine");
    assert_ok(tn_save("p", tn_int(1)));
    assert_string_equal(folder_listing("."), "p.data-00000-of-00001 p.data-notes p.index ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch_folder(every_type_loads),
        in_scratch_folder(foreign_types_are_listed_and_fail_only_when_asked_for),
        in_scratch_folder(numpy_layouts_load),
        in_scratch_folder(partitioned_tensors_load_whole_and_in_part),
        in_scratch_folder(folders_lead_to_their_checkpoint),
        in_scratch_folder(unaligned_data_and_loose_bools_load),
        in_scratch_folder(checksum_matches_the_standard_vector),
        in_scratch_folder(a_snappy_index_loads),
        in_scratch_folder(saving_over_several_shards_removes_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
