#include "format/checkpoint/slices.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "format/checkpoint/bundle.h"

/* -1 unless one comes next. */
static int64_t take_size(const char **text) {
    if (**text < '0' || **text > '9') return -1;
    errno = 0;
    int64_t size = strtoll(*text, (char **)text, 10);
    return errno ? -1 : size;
}

static bool take(const char **text, char character) { return **text == character && ++*text; }

static const char *skip_spaces(const char *text) { return text + strspn(text, " \t\r\n"); }

static bool parse(SliceSpec *spec, const char *text, tn_dtype dtype) {
    Axes dims = {0};
    for (const char *end = text = skip_spaces(text); dims.count < TN_MAX_RANK; end = text = skip_spaces(end)) {
        int64_t size = take_size(&end);
        if (size < 0 || skip_spaces(end) == end) break;
        axes_add(&dims, size);
    }
    if (!shape_make("its shape is impossible", &spec->whole, dtype, axes_ints(&dims))) return false;
    spec->box.shape = spec->whole;
    bool is_valid = dims.count > 0;
    for (int axis = 0; is_valid && axis < dims.count; axis++) {
        int64_t *start = &spec->box.starts[axis], *length = &spec->box.shape.dims[axis];
        is_valid = !axis || take(&text, ':');
        spec->takes_all[axis] = take(&text, '-');
        if (spec->takes_all[axis]) *start = 0;
        else is_valid &= (*start = take_size(&text)) >= 0 && take(&text, ',') && (*length = take_size(&text)) > 0;
        if (is_valid && *start > dims.at[axis] - *length) return fail_argument("it passes the end of axis %d", axis);
    }
    return (is_valid && !*skip_spaces(text)) || fail_argument("give the tensor's sizes, then for each axis a start and "
                                                              "a positive length or a dash, as in \"8 3 4,2:-\"");
}

bool slice_spec_parse(SliceSpec *spec, const char *text, tn_dtype dtype) {
    if (parse(spec, text, dtype)) return true;
    failure_prefix("the slice \"%.100s\"", text);
    return false;
}

/* A slice that is all of its tensor is saved as the tensor, which is where TensorFlow looks for it. */
static bool make_item(Item *item, const char *name, const char *slice, tn_value tensor) {
    const Shape *shape = value_shape("SaveV2", tensor);
    if (!shape) return false;
    if (!*name) return fail_argument("a name cannot be empty");
    *item = (Item){name, tensor, *shape};
    if (!*slice) return true;
    SliceSpec *spec = SCOPE_ARRAY(SliceSpec, 1);
    if (!spec || !slice_spec_parse(spec, slice, shape->dtype)) return false;
    if (!shape_same_dims(shape, &spec->whole)) item->slice = spec;
    return shape_same_dims(shape, &spec->box.shape) ||
           fail_argument("it is %s, but the slice \"%.100s\" is %s", SHAPE_TEXT(shape), slice,
                         SHAPE_TEXT(&spec->box.shape));
}

bool slices_save(const char *prefix, int count, const char *const *names, const char *const *slices,
                 const tn_value *tensors) {
    Contents contents = {count, check_tensor_count(count) ? SCOPE_ARRAY(Item, count) : NULL};
    for (int i = 0; contents.items && i < count; i++) {
        if (make_item(&contents.items[i], names[i], slices[i], tensors[i])) continue;
        failure_prefix("tensor \"%s\"", names[i]);
        return false;
    }
    SaveLock lock;
    if (!contents.items || !bundle_lock(&lock, prefix)) return false;
    bool saved = bundle_write(prefix, &contents);
    save_unlock(&lock);
    return saved;
}

const Entry *slices_find(const Archive *archive, const char *name, const char *slice, Box *box) {
    const Entry *entry = archive_find(archive, name);
    if (!entry) return failure_record(TN_ERROR_ARGUMENT, "%s has no tensor \"%s\"", archive->path, name), NULL;
    SliceSpec spec = {entry->shape, {.shape = entry->shape}};
    if (*slice && !slice_spec_parse(&spec, slice, entry->shape.dtype)) return NULL;
    *box = spec.box;
    if (shape_same_dims(&spec.whole, &entry->shape)) return entry;
    failure_record(TN_ERROR_ARGUMENT, "%s holds \"%s\" as %s, but the slice \"%.100s\" is of %s", archive->path, name,
                   SHAPE_TEXT(&entry->shape), slice, SHAPE_TEXT(&spec.whole));
    return NULL;
}
