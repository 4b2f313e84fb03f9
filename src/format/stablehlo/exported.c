#include "format/stablehlo/exported.h"

#include "format/stablehlo/bytecode/bytecode.h"
#include "op/op.h"

/* The numbers of fields in JAX's serialization.fbs. */
enum {
    EXPORTED_ARGUMENT_TYPES = 3,
    EXPORTED_PLATFORMS = 9,
    EXPORTED_MODULE = 13,
    EXPORTED_KEPT_ARGUMENTS = 15,
    EXPORTED_UNIQUE_TYPES = 19,
    EXPORTED_ARGUMENT_TYPE_INDICES = 22,
    TYPE_SIZES = 1,
    TYPE_DTYPE = 2
};

/* A float0 is a bool, and a random key has a last axis of words. */
static const struct {
    tn_dtype dtype;
    int key_words;
} jax_dtypes[] = {{TN_BOOL},     {TN_I8},         {TN_I16},      {TN_I32},        {TN_I64},    {TN_U8},
                  {TN_U16},      {TN_U32},        {TN_U64},      {TN_F16},        {TN_F32},    {TN_F64},
                  {TN_C64},      {TN_C128},       {TN_BF16},     {TN_I4},         {TN_U4},     {TN_F8E4M3B11FNUZ},
                  {TN_F8E4M3FN}, {TN_F8E4M3FNUZ}, {TN_F8E5M2},   {TN_F8E5M2FNUZ}, {TN_BOOL},   {TN_F8E4M3},
                  {TN_F8E3M4},   {TN_F8E8M0FNU},  {TN_NO_DTYPE}, {TN_U32, 2},     {TN_U32, 4}, {TN_U32, 4}};

static bool refuse(const Exported *exported, const char *why) {
    return source_fail(exported->source, NULL, TN_ERROR_FORMAT, "read as a serialised jax.export.Exported, %s", why);
}

static bool is_inside(const Exported *exported, int64_t at, int64_t size) {
    return (at >= 0 && at + size <= (int64_t)exported->bytes.length) || refuse(exported, "it is cut short or damaged");
}

static int64_t unsigned_at(const Exported *exported, int64_t at, int size) {
    uint32_t number = 0;
    if (is_inside(exported, at, size)) memcpy(&number, exported->bytes.at + at, (size_t)size);
    return number;
}

static int64_t follow(const Exported *exported, int64_t at) { return at + unsigned_at(exported, at, 4); }

/* Where the table's field is, or 0 if it is absent. */
static int64_t field_at(const Exported *exported, int64_t table, int field) {
    int64_t offsets = table - (int32_t)unsigned_at(exported, table, 4), slot = 4 + 2 * (int64_t)field;
    int64_t offset = slot < unsigned_at(exported, offsets, 2) ? unsigned_at(exported, offsets + slot, 2) : 0;
    return offset ? table + offset : 0;
}

typedef struct {
    int64_t at, count;
} List;

/* The vector or string that the offset at `at` leads to. Empty for 0, and on failure. */
static List list_at(const Exported *exported, int64_t at, int item_size) {
    if (!at) return (List){0};
    at = follow(exported, at);
    List list = {at + 4, unsigned_at(exported, at, 4)};
    return is_inside(exported, list.at, list.count * item_size) ? list : (List){0};
}

static List root_list(const Exported *exported, int field, int item_size) {
    return list_at(exported, field_at(exported, exported->root, field), item_size);
}

static Span bytes_at(const Exported *exported, int64_t at) {
    List list = list_at(exported, at, 1);
    return (Span){exported->bytes.at + list.at, (size_t)list.count};
}

/* Only the offsets of the root table's fields come before that table. */
bool may_be_exported(Span start) {
    uint32_t root = 0;
    if (start.length >= sizeof root) memcpy(&root, start.at, sizeof root);
    return root && root < 256 && root % 4 == 0;
}

bool exported_open(Exported *exported, Source *source, Span bytes) {
    source->is_disassembled = true;
    *exported = (Exported){source, bytes};
    exported->root = follow(exported, 0);
    exported->module = bytes_at(exported, field_at(exported, exported->root, EXPORTED_MODULE));
    if (!is_bytecode(exported->module)) refuse(exported, "it holds no MLIR bytecode");
    List platforms = root_list(exported, EXPORTED_PLATFORMS, 4);
    exported->takes_platform = platforms.count > 1;
    for (int i = 0; i < platforms.count && !source->failed; i++)
        if (span_choice(bytes_at(exported, platforms.at + 4 * (int64_t)i), "cpu tenon") >= 0) exported->platform = i;
    return !source->failed;
}

/* A size is text, since it may be a symbol. */
static int64_t read_size(const Exported *exported, Span text) {
    int64_t size = 0;
    bool is_number = text.length > 0 && text.length < 19;
    for (size_t i = 0; is_number && i < text.length; i++)
        if ((is_number = is_digit(text.at[i]))) size = 10 * size + (text.at[i] - '0');
    if (!is_number)
        source_fail(exported->source, NULL, TN_ERROR_UNSUPPORTED,
                    "dynamic shapes are not supported; export the function once for each shape that you need");
    return size;
}

static const Shape *read_type(const Exported *exported, int64_t table) {
    int64_t dtype_at = field_at(exported, table, TYPE_DTYPE), code = dtype_at ? unsigned_at(exported, dtype_at, 1) : 0;
    if (code >= COUNT_OF(jax_dtypes) || !jax_dtypes[code].dtype) {
        source_fail(exported->source, NULL, TN_ERROR_UNSUPPORTED,
                    "an unused argument has a type that is not supported");
        return NULL;
    }
    List sizes = list_at(exported, field_at(exported, table, TYPE_SIZES), 4);
    Axes dims = {0};
    for (int64_t i = 0; i < min_of(sizes.count, TN_MAX_RANK + 1); i++)
        axes_add(&dims, read_size(exported, bytes_at(exported, sizes.at + 4 * i)));
    if (jax_dtypes[code].key_words) axes_add(&dims, jax_dtypes[code].key_words);
    Shape *shape = SOURCE_ARRAY(exported->source, Shape, 1);
    if (shape && !shape_make("argument", shape, jax_dtypes[code].dtype, axes_ints(&dims)))
        source_adopt_failure(exported->source, NULL);
    return shape;
}

typedef struct {
    const Exported *exported;
    const Graph *main;
    List kept;
} Call;

static int64_t kept_position(const Call *call, int64_t i) {
    return unsigned_at(call->exported, call->kept.at + 2 * i, 2);
}

static tn_value call_main(tn_value args, void *data) {
    const Call *call = data;
    int first = call->exported->takes_platform;
    Values given = values_of("main", args);
    tn_value *arguments = SCOPE_ARRAY(tn_value, call->main->parameters.count);
    if (!given.at || !arguments) return value_failed();
    if (first) arguments[0] = op_full(&call->main->parameters.at[0]->shape, call->exported->platform);
    for (int i = 0; i < call->kept.count; i++) arguments[first + i] = given.at[kept_position(call, i)];
    return bind_graph(call->main, arguments);
}

/* Newer releases store each distinct type once, and give each argument an index. */
const Graph *exported_graph(const Exported *exported, const Graph *main) {
    Source *source = exported->source;
    Call call = {exported, main, root_list(exported, EXPORTED_KEPT_ARGUMENTS, 2)};
    List indices = root_list(exported, EXPORTED_ARGUMENT_TYPE_INDICES, 4);
    List types = root_list(exported, indices.count ? EXPORTED_UNIQUE_TYPES : EXPORTED_ARGUMENT_TYPES, 4);
    int count = (int)(indices.count ? indices.count : types.count), first = exported->takes_platform;
    if (first + call.kept.count != main->parameters.count || count > UINT16_MAX + 1)
        refuse(exported, "its arguments do not match those of its module");
    const Shape **shapes = source->failed ? NULL : SOURCE_ARRAY(source, const Shape *, count);
    if (!shapes) return NULL;
    for (int i = 0; i < call.kept.count; i++) {
        int64_t position = kept_position(&call, i);
        if (position < count && !shapes[position]) shapes[position] = &main->parameters.at[first + i]->shape;
        else refuse(exported, "it keeps an argument that it lacks");
    }
    for (int i = 0; i < count && !source->failed; i++) {
        int64_t type = indices.count ? unsigned_at(exported, indices.at + 4 * (int64_t)i, 4) : i;
        if (type >= types.count) refuse(exported, "an argument has no type");
        else if (!shapes[i]) shapes[i] = read_type(exported, follow(exported, types.at + 4 * type));
    }
    const Graph *graph = source->failed ? NULL : stage_closed("main", count, shapes, call_main, &call);
    if (!graph) source_adopt_failure(source, NULL);
    return graph;
}
