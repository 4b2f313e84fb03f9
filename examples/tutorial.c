/* The program of docs/tutorial.md: a recurrent network that learns a text letter by letter, and then recites it. */
#include <stdlib.h>
#include <tenon/tenon.h>

enum { LETTERS = 128, WIDTH = 32, HIDDEN = 64, BATCH = 16, WINDOW = 32, STEPS = 300 };

static const char TEXT[] = "a tenon is the tongue that fits a mortise, and a mortise is the slot that takes a tenon. "
                           "cut the slot first, then pare the tongue until the joint closes by hand. ";

static tn_value new_layer(tn_value key, int64_t inputs, int64_t outputs) {
    return TN_GROUP({"weight", tn_glorot_uniform(key, TN_F32, TN_DIMS(inputs, outputs))},
                    {"bias", tn_zeros(TN_F32, TN_DIMS(outputs))});
}

static tn_value new_params(tn_value key) {
    tn_value keys = tn_unstack(tn_key_split(key, 4), 0);
    return TN_GROUP({"table", tn_random_normal(tn_at(keys, 0), TN_F32, TN_DIMS(LETTERS, WIDTH))},
                    {"gate", new_layer(tn_at(keys, 1), WIDTH + HIDDEN, HIDDEN)},
                    {"proposal", new_layer(tn_at(keys, 2), WIDTH + HIDDEN, HIDDEN)},
                    {"output", new_layer(tn_at(keys, 3), HIDDEN, LETTERS)});
}

static tn_value apply_layer(tn_value x, tn_value params, const char *name) {
    tn_value layer = tn_get(params, name);
    return tn_dense(x, tn_get(layer, "weight"), tn_get(layer, "bias"));
}

static tn_value next_hidden(tn_value params, tn_value hidden, tn_value letters) {
    tn_value both = tn_concatenate(TN_LIST(tn_embedding(letters, tn_get(params, "table")), hidden), -1);
    tn_value gate = tn_sigmoid(apply_layer(both, params, "gate"));
    tn_value proposal = tn_tanh(apply_layer(both, params, "proposal"));
    return tn_add(hidden, tn_mul(gate, tn_sub(proposal, hidden)));
}

/* (hidden, letters) -> (the next step's hidden, this step's output) */
static tn_value read_letters(tn_value args, void *params) {
    tn_value hidden = next_hidden(*(tn_value *)params, tn_at(args, 0), tn_at(args, 1));
    return TN_LIST(hidden, hidden);
}

/* (params, windows [letters, batch], key, training) -> loss */
static tn_value loss(tn_value args, void *data) {
    (void)data;
    tn_value params = tn_at(args, 0), windows = tn_at(args, 1), key = tn_at(args, 2);
    bool training = tn_static_int_of(tn_at(args, 3), false);
    tn_value inputs = tn_slice_axis(windows, 0, -1, 1, 0), targets = tn_slice_axis(windows, 1, TN_END, 1, 0);
    tn_value first = tn_zeros(TN_F32, TN_DIMS(tn_dim(windows, 1), HIDDEN));
    tn_value hiddens = tn_at(tn_scan(tn_fn(read_letters, &params), first, inputs), 1);
    tn_value logits = apply_layer(tn_dropout(key, hiddens, training ? 0.1 : 0), params, "output");
    return tn_mean(tn_cross_entropy(logits, targets), TN_ALL_AXES);
}

/* (state, text) -> state */
static tn_value train_step(tn_value args, void *data) {
    tn_value params = tn_get(tn_at(args, 0), "params"), optimiser = tn_get(tn_at(args, 0), "optimiser");
    tn_value text = tn_at(args, 1), step = tn_get(optimiser, "step");
    tn_value keys = tn_unstack(tn_key_split(tn_key_fold_in(tn_key(1), step), 2), 0);

    tn_value starts = tn_random_int(tn_at(keys, 0), TN_I32, TN_DIMS(BATCH), 0, tn_size(text) - WINDOW + 1);
    tn_value offsets = tn_expand_dims(tn_arange(TN_I32, 0, WINDOW, 1), 1);
    tn_value windows = tn_take(text, tn_add(offsets, starts), 0);

    tn_value grads = tn_call(tn_grad(tn_fn(loss, data)), TN_LIST(params, windows, tn_at(keys, 1), tn_static_int(true)));
    tn_value rate = tn_cosine_schedule(step, 0.02, 0, 20, STEPS);
    tn_value next = tn_adamw(params, tn_clip_by_global_norm(grads, 1), optimiser, rate);
    return TN_GROUP({"params", tn_at(next, 0)}, {"optimiser", tn_at(next, 1)});
}

static tn_status report_and_save(const char *folder, int64_t step, tn_value state, tn_value text) {
    tn_value args = TN_LIST(tn_get(state, "params"), tn_expand_dims(text, 1), tn_none(), tn_static_int(false));
    double whole_loss;
    tn_status status = tn_read(loss(args, NULL), TN_F64, &whole_loss, 1);
    if (status != TN_OK) return status;
    printf("step %d: loss %.2f\n", (int)step, whole_loss);
    return tn_save_step(folder, step, state, 2);
}

static tn_status train(const char *folder, int64_t last_step, tn_value *state) {
    int64_t step;
    const char *path;
    tn_status status = tn_latest_step(folder, &step, &path);
    if (status == TN_OK && path) status = tn_restore(path, state);
    else step = 0;

    tn_value text = tn_tensor(TN_U8, TN_DIMS(sizeof TEXT - 1), TEXT);
    tn_function jitted = tn_jit(tn_fn(train_step, NULL), NULL);
    while (status == TN_OK && step < last_step) {
        tn_scope iteration = tn_open();
        status = tn_update(state, tn_call(jitted, TN_LIST(*state, text)));
        if (status == TN_OK && ++step % 100 == 0) status = report_and_save(folder, step, *state, text);
        tn_close(iteration);
    }
    return status;
}

/* (hidden, letter) -> (hidden, the likeliest next letter) */
static tn_value predict(tn_value args, void *params) {
    tn_value hidden = next_hidden(*(tn_value *)params, tn_at(args, 0), tn_at(args, 1));
    return TN_LIST(hidden, tn_argmax(apply_layer(hidden, *(tn_value *)params, "output"), -1));
}

static tn_status recite(tn_value params, const char *prompt, int length) {
    tn_value specs = TN_LIST(tn_spec(TN_F32, TN_DIMS(HIDDEN)), tn_spec(TN_I32, TN_DIMS()));
    tn_executable executable = tn_compile(tn_fn(predict, &params), specs, NULL);
    tn_executable_info info = {.size = sizeof info};
    tn_status status = tn_executable_info_of(executable, &info);
    if (status != TN_OK) return status;

    void *workspace = aligned_alloc(64, info.workspace_bytes);
    float hidden[2][HIDDEN] = {{0}};
    int32_t likeliest = 0;
    for (int i = 0; i < length && status == TN_OK; i++) {
        int32_t letter = *prompt ? *prompt++ : likeliest;
        putchar(letter);
        const void *inputs[] = {hidden[i % 2], &letter};
        void *outputs[] = {hidden[(i + 1) % 2], &likeliest};
        status = tn_execute(executable, inputs, outputs, workspace);
    }
    putchar('\n');
    free(workspace);
    return status;
}

/* tutorial [FOLDER [LAST_STEP]] */
int main(int count, char **arguments) {
    tn_scope scope = tn_open();
    tn_value params = new_params(tn_key(0));
    tn_value state = TN_GROUP({"params", params}, {"optimiser", tn_adamw_init(params)});
    int64_t last_step = count > 2 ? strtol(arguments[2], NULL, 10) : STEPS;
    tn_status status = train(count > 1 ? arguments[1] : "checkpoints", last_step, &state);
    if (status == TN_OK) status = recite(tn_get(state, "params"), "cut the", 72);
    if (status != TN_OK) fprintf(stderr, "%s\n", tn_last_error());
    tn_close(scope);
    return status != TN_OK;
}
