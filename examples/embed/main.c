/* Embeds sentences with a published ONNX model, such as all-MiniLM-L6-v2, and prints how near each is to the first.
 * docs/onnx.md says where to get one. */
#include <stdlib.h>

#include "wordpiece.h"

enum { MOST_PIECES = 256 };

/* The model's inputs, with a row for each sentence, padded to the longest. */
static tn_value encode(tn_value vocabulary, int count, char *const *sentences) {
    tn_value rows = tn_list(0, NULL), lengths = tn_list(0, NULL);
    int longest = 0;
    for (int i = 0; i < count; i++) {
        int64_t ids[MOST_PIECES] = {0};
        int length = wordpiece_encode(vocabulary, sentences[i], ids, MOST_PIECES);
        if (length < 0) return tn_error(tn_last_error());
        if (length > longest) longest = length;
        rows = tn_append(rows, tn_tensor(TN_I64, TN_DIMS(MOST_PIECES), ids));
        lengths = tn_append(lengths, tn_int(length));
    }
    tn_value ids = tn_slice_axis(tn_stack(rows, 0), 0, longest, 1, 1);
    tn_value mask = tn_lt(tn_arange(TN_I64, 0, longest, 1), tn_expand_dims(tn_stack(lengths, 0), 1));
    return TN_GROUP({"input_ids", ids}, {"attention_mask", tn_convert(mask, TN_I64)},
                    {"token_type_ids", tn_zeros_like(ids)});
}

/* A sentence's embedding is the mean of its pieces', scaled to the length 1. */
static tn_value embed(tn_function model, tn_value inputs) {
    if (!tn_has(tn_get(tn_onnx_describe(model), "inputs"), "token_type_ids"))
        inputs = tn_remove(inputs, "token_type_ids");
    tn_value pieces = tn_at(tn_call(model, inputs), 0);
    tn_value sums = tn_sum(tn_mul(pieces, tn_expand_dims(tn_get(inputs, "attention_mask"), -1)), TN_AXES(1));
    return tn_div(sums, tn_norm_with(sums, TN_AXES(1), TN_KEEP_DIMS));
}

int main(int count, char **arguments) {
    if (count < 5) return fputs("usage: embed MODEL.onnx VOCAB.txt SENTENCE SENTENCE...\n", stderr), 2;
    tn_scope scope = tn_open();
    tn_value vocabulary = wordpiece_load(arguments[2]);
    tn_value inputs = tn_check(vocabulary) ? vocabulary : encode(vocabulary, count - 3, arguments + 3);
    tn_value embeddings = embed(tn_onnx_load(arguments[1]), inputs);
    tn_value cosines = tn_matmul(embeddings, tn_index(embeddings, 0, 0));
    tn_status status = tn_check(cosines);
    if (status) fprintf(stderr, "embed: %s\n", tn_last_error());
    for (int i = 1; !status && i < count - 3; i++)
        printf("%.4f  %s\n", tn_item(tn_index(cosines, i, 0)), arguments[3 + i]);
    tn_close(scope);
    return status ? EXIT_FAILURE : EXIT_SUCCESS;
}
