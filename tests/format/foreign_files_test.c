/* Files that TensorFlow, NumPy and the safetensors package wrote (see fixtures/make_fixtures.py), and variants of them.
 */
#include <snappy-c.h>
#include <string.h>
#include <sys/stat.h>
#include <zip.h>

#include "format/checkpoint/sorted_table.h"
#include "op/op.h"
#include "support/checkpoints.h"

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
                     TN_GROUP({"float8_e5m2", tn_convert(plain, TN_F8E5M2)}, {"int4", tn_convert(plain, TN_I4)},
                              {"plain", plain}, {"qint32", tn_convert(plain, TN_I32)},
                              {"qint8", tn_convert(plain, TN_I8)}, {"quint16", tn_convert(plain, TN_U16)},
                              {"text", tn_static_text("string[2]")}));
    tn_checkpoint bundle = tn_checkpoint_open(FIXTURE("odd_types"), TN_FILE_BY_NAME);
    assert_string_equal(tn_static_text_of(tn_get(tn_checkpoint_contents(bundle), "text")), "string[2]");
    assert_status(tn_check(tn_checkpoint_read(bundle, "text")), TN_ERROR_UNSUPPORTED,
                  "\"text\": Tenon has no type for string");
    tn_load_options options = {sizeof options, .like = TN_GROUP({"text", plain}), .allow_extra = true};
    assert_refused(tn_load_with(FIXTURE("odd_types"), &options), "is string[2], not f32[3]");

    assert_identical(tn_leaves(tn_load(FIXTURE("odd_types.npz"))), TN_LIST(plain));
    assert_string_equal(tn_static_text_of(tn_get(tn_load(FIXTURE("odd_types.npz")), "pickled")), "pickled object[1]");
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
                                 " \"f6\":{\"dtype\":\"F6_E3M2\",\"shape\":[1],\"data_offsets\":[11,12]}}";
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
        assert_identical(loaded, TN_GROUP({"b", BOOLS(TN_DIMS(3), false, true, true)}, {"x", F64S(TN_DIMS(1), 1.5)},
                                          {"f6", tn_static_text("F6_E3M2[1]")}));
        assert_int_equal((uintptr_t)((const Tensor *)value_peek(tn_get(loaded, "x")))->data % 8, 0);
    }
}

static void a_placeholder_never_replaces_its_data(void **state) {
    (void)state;
    FileBytes index = file_bytes(FIXTURE("odd_types.index")),
              data = file_bytes(FIXTURE("odd_types.data-00000-of-00001")),
              archive = file_bytes(FIXTURE("odd_types.npz"));
    put_file("odd.index", index.at, index.size);
    put_file("odd.data-00000-of-00001", data.at, data.size);
    put_file("odd.npz", archive.at, archive.size);
    const char *const paths[] = {"odd", "odd.npz"};
    for (int i = 0; i < COUNT_OF(paths); i++) {
        tn_value loaded = tn_load(paths[i]);
        assert_status(tn_save(paths[i], loaded), TN_ERROR_ARGUMENT, "would be lost");
        assert_identical(tn_load(paths[i]), loaded);
        for (int round = 0; round < 2; round++) assert_ok(tn_save("copy.safetensors", loaded));
        assert_identical(tn_load("copy.safetensors"), loaded);
        assert_ok(tn_save(paths[i], tn_leaves(loaded)));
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

typedef struct {
    const char *name;
    FileBytes bytes;
} ZipMember;

#define BYTES_OF(text) ((FileBytes){(char *)(text), sizeof(text) - 1})

static void put_zip(const char *path, int method, const ZipMember *members) {
    zip_t *zip = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    for (uint64_t i = 0; members[i].name; i++) {
        zip_source_t *source = zip_source_buffer(zip, members[i].bytes.at, members[i].bytes.size, 0);
        assert_int_equal(zip_file_add(zip, members[i].name, source, 0), i);
        assert_int_equal(zip_set_file_compression(zip, i, method, 0), 0);
    }
    assert_int_equal(zip_close(zip), 0);
}

static void npz_members_are_told_by_their_contents(void **state) {
    (void)state;
    FileBytes first = file_bytes(FIXTURE("fortran.npy")), second = file_bytes(FIXTURE("big_endian.npy"));
    tn_value a = counting_in(TN_F32, TN_DIMS(2, 3, 4)), b = counting_in(TN_C64, TN_DIMS(2, 3));
    for (int method = ZIP_CM_STORE; method <= ZIP_CM_DEFLATE; method += ZIP_CM_DEFLATE) {
        put_zip("a.npz", method,
                (ZipMember[]){{"net/", BYTES_OF("")},
                              {"net/a.npy", first},
                              {"__MACOSX/net/._a.npy", BYTES_OF("\0\5\26\7")},
                              {".DS_Store", BYTES_OF("\0\0\0\1Bud1")},
                              {"b", second},
                              {"b.npy", first},
                              {"._c.NPY", second},
                              {"README", BYTES_OF("hello")},
                              {0}});
        assert_identical(tn_load("a.npz"), TN_GROUP({"net/a", a}, {"b", b}, {"b.npy", a}, {"._c.NPY", b},
                                                    {"README", tn_static_text("bytes[5]")}));
        tn_value contents = tn_checkpoint_contents(tn_checkpoint_open("a.npz", TN_FILE_BY_NAME));
        assert_int_equal(tn_length(contents), 5);
        assert_string_equal(tn_static_text_of(tn_get(contents, "README")), "bytes[5]");

        put_zip("a.npz", method, (ZipMember[]){{"old.npy", first}, {"new.npy", second}, {0}});
        FileBytes twice = file_bytes("a.npz");
        for (char *name; (name = memmem(twice.at, twice.size, "old.npy", 7));) memcpy(name, (char[]){'n', 'e', 'w'}, 3);
        put_file("a.npz", twice.at, twice.size);
        assert_identical(tn_load("a.npz"), TN_GROUP({"new", b}));

        put_zip("a.npz", method, (ZipMember[]){{"a.npy", first}, {"b.npy", BYTES_OF("this is no array at all")}, {0}});
        assert_refused(tn_load("a.npz"), "member \"b.npy\": it does not start as an .npy");
    }
}

static void files_of_other_formats_are_named_as_such(void **state) {
    (void)state;
    put_zip("a.npz", ZIP_CM_STORE, (ZipMember[]){{"archive/data.pkl", BYTES_OF("\x80\2.")}, {0}});
    assert_refused(tn_load("a.npz"), "a.npz: it is a checkpoint of PyTorch");
    copy_file("a.npz", "a.pt");
    assert_refused(tn_load("a.pt"), "a.pt is a zip archive");
    put_zip("a.npz", ZIP_CM_DEFLATE, (ZipMember[]){{"config.json", BYTES_OF("{}")}, {0}});
    assert_refused(tn_load("a.npz"), "no NumPy array; its first member is \"config.json\"");
    static const char *const names[] = {"b.bin",  "b.npy", "b.npz", "b.safetensors", "b.safetensors.index.json",
                                        "b.index"};
    for (int i = 0; i < COUNT_OF(names); i++) {
        put_text_file(names[i], "GGUF and the rest of it");
        assert_status(tn_check(tn_load(names[i])), TN_ERROR_FORMAT, phrase_of("%s is a GGUF file", names[i]).text);
    }
    copy_file(FIXTURE("types.safetensors"), "c.bin");
    assert_refused(tn_load("c.bin"), "the name of the file c.bin gives no format");
    assert_refused(tn_load("d.bin"), "no d.bin;");
    copy_file(FIXTURE("fortran.npy"), "e.npz");
    assert_refused(tn_load("e.npz"), "e.npz is an .npy file");
    copy_file(FIXTURE("fortran.npy"), "E.NPY");
    assert_identical(tn_load("E.NPY"), counting_in(TN_F32, TN_DIMS(2, 3, 4)));
    static const char float6[] =
        "\x3c\0\0\0\0\0\0\0{\"w\":{\"dtype\":\"F6_E3M2\",\"shape\":[1],\"data_offsets\":[0,1]}}  ?";
    put_file("f.safetensors", float6, sizeof float6 - 1);
    assert_refused(tn_load("f.safetensors"), "Tenon has no type for F6_E3M2");
}

/* Long rows are read one by one, and short ones in several batches. */
static void any_part_of_a_large_tensor_is_read_in_either_order(void **state) {
    (void)state;
    tn_value whole = tn_reshape(tn_iota(TN_I32, TN_DIMS(3 * 700 * 300), 0), TN_DIMS(3, 700, 300));
    assert_ok(tn_save("a.npy", whole));
    FileBytes file = file_bytes("a.npy");
    static const char fortran[] = "True , 'shape': (300, 700, 3)";
    memcpy(memmem(file.at, file.size, "False", 5), fortran, sizeof fortran - 1);
    put_file("b.npy", file.at, file.size);
    assert_ok(tn_save("c.npz", whole));
    assert_ok(tn_save("d", whole));
    static const char *const paths[] = {"a.npy", "b.npy", "c.npz", "d"};
    uint64_t seed = 1;
    for (int trial = 0; trial < 48; trial++) {
        tn_scope scope = tn_open();
        tn_value tensor = trial % 4 == 1 ? tn_transpose(whole, TN_INTS(2, 1, 0)) : whole;
        int64_t starts[3], limits[3];
        for (int axis = 0; axis < 3; axis++) {
            int64_t size = tn_dims_of(tensor).at[axis];
            bool is_cut = trial >= 4 && random_below(&seed, 3);
            starts[axis] = is_cut ? random_below(&seed, size) : 0;
            limits[axis] = is_cut ? starts[axis] + 1 + random_below(&seed, size - starts[axis]) : size;
        }
        tn_ints from = {3, starts}, to = {3, limits};
        tn_checkpoint checkpoint =
            (trial % 3 ? tn_checkpoint_open : tn_checkpoint_map)(paths[trial % 4], TN_FILE_BY_NAME);
        assert_identical(tn_checkpoint_read_slice(checkpoint, "value", from, to),
                         op_slice(tensor, from, to, TN_INTS(1, 1, 1)));
        tn_close(scope);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        in_scratch_folder(every_type_loads),
        in_scratch_folder(foreign_types_are_listed_and_fail_only_when_asked_for),
        in_scratch_folder(numpy_layouts_load),
        in_scratch_folder(partitioned_tensors_load_whole_and_in_part),
        in_scratch_folder(folders_lead_to_their_checkpoint),
        in_scratch_folder(unaligned_data_and_loose_bools_load),
        in_scratch_folder(a_placeholder_never_replaces_its_data),
        in_scratch_folder(checksum_matches_the_standard_vector),
        in_scratch_folder(a_snappy_index_loads),
        in_scratch_folder(npz_members_are_told_by_their_contents),
        in_scratch_folder(files_of_other_formats_are_named_as_such),
        in_scratch_folder(any_part_of_a_large_tensor_is_read_in_either_order),
        in_scratch_folder(saving_over_several_shards_removes_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
