/* The small parsers. The input's first byte picks one, and the rest is its text. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"
#include "base/text.h"
#include "fuzz.h"

static void save_once(const char *path, const char *name) {
    tn_save_options options = {sizeof options, .skip_sync = true};
    if (access(path, F_OK)) tn_save_with(path, TN_GROUP({name, tn_iota(TN_F32, TN_DIMS(2, 3), 1)}), &options);
}

static bool read_sharded_index(const char *text, size_t size) {
    save_once("a.safetensors", "a");
    save_once("b.safetensors", "b/c");
    fuzz_put_file("input.safetensors.index.json", text, size);
    return fuzz_checkpoint("input.safetensors.index.json", "copy.safetensors.index.json");
}

static bool read_state_file(const char *text, size_t size) {
    mkdir("state", 0700);
    save_once("state/ckpt-1.index", "w");
    fuzz_put_file("state/checkpoint", text, size);
    return fuzz_checkpoint("state", "copy");
}

/* The text is what follows "ckpt-" in a file's name. */
static bool read_step_name(const char *text) {
    mkdir("steps", 0700);
    save_once("steps/ckpt-1.safetensors", "w");
    Phrase path = phrase_of("steps/ckpt-%s", text);
    if (strchr(text, '/') || link("steps/ckpt-1.safetensors", path.text)) return false;
    int64_t step;
    fuzz_require(tn_latest_step("steps", &step, NULL) == TN_OK && step >= 1, "a stray file hides no step");
    unlink(path.text);
    return step > 1;
}

/* A line with the equation, then a line for each operand with a digit for each size. */
static bool read_equation(char *text) {
    tn_value operands = TN_LIST();
    const char *equation = strsep(&text, "\n");
    int64_t product = 1;
    for (const char *line; (line = strsep(&text, "\n")) && text;) {
        int64_t dims[TN_MAX_RANK];
        int rank = 0;
        for (; line[rank] && rank < TN_MAX_RANK; rank++)
            if ((product *= max_of(dims[rank] = line[rank] & 3, 1)) > 100000) return false;
        operands = tn_append(operands, tn_ones(TN_F32, (tn_ints){rank, dims}));
    }
    return tn_check(tn_einsum(equation, operands)) == TN_OK;
}

/* The text names members of a group that is saved, and is a static member too. */
static bool save_names(char *text) {
    tn_value group = TN_GROUP({"", tn_static_text(text)});
    for (const char *name; tn_length(group) < 5 && (name = strsep(&text, "\n"));)
        group = tn_set(group, name, *name == '+' ? group : tn_bool(true));
    tn_status status = tn_save_with("names.npz", group, &(tn_save_options){sizeof(tn_save_options), .skip_sync = true});
    const char *expected = tn_format(group);
    fuzz_require(!status && strcmp(tn_format(tn_load("names.npz")), expected) == 0, "any name can be saved");
    return !status;
}

bool fuzz_short_texts(uint8_t *input, size_t size) {
    char *text = (char *)input + 1;
    switch (*input) {
    case 'i': return read_sharded_index(text, size - 1);
    case 'c': return read_state_file(text, size - 1);
    case 's': return read_step_name(text);
    case 'e': return read_equation(text);
    case 'n': return save_names(text);
    default: return false;
    }
}
