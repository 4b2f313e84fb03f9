#include "support/callbacks.h"

#include <string.h>

#include "value/handle.h"

typedef tn_value Binary(tn_value, tn_value);

CALLBACK(apply_binary) { return ((Binary *)data)(ARG(0), ARG(1)); }

tn_function binary_function(Binary *operation) { return tn_fn(apply_binary, (void *)operation); }

CALLBACK(give_value) { return *(tn_value *)data; }

tn_function constant_function(tn_value *value) { return tn_fn(give_value, value); }

tn_value counting_tensor(tn_ints dims) {
    float *elements = SCOPE_ARRAY(float, ints_product(dims));
    if (!elements) return value_failed();
    for (int64_t i = 0; i < ints_product(dims); i++) elements[i] = (float)i;
    return tn_tensor(TN_F32, dims, elements);
}

int count_in_text(tn_value text, const char *word) {
    const char *rest = tn_static_text_of(text);
    if (!rest) fail_msg("expected a text, but got %s", tn_format(text));
    int count = 0;
    for (; rest && (rest = strstr(rest, word)); rest++) count++;
    return count;
}
