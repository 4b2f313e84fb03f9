/* Generates text with GPT-2, or tunes it on a text. Each is a loop around one compiled step. */
#include <inttypes.h>
#include <math.h>

#include "folder.h"
#include "language/clock.h"
#include "language/files.h"
#include "settings.h"

/* Prompts and caches are rounded up to these sizes, so that most runs find their compiled code on disk. */
enum { PROMPT_MULTIPLE = 16, CACHE_MULTIPLE = 64 };
/* The steps that compile: the prompt's, and the first of one token. */
enum { COMPILING_STEPS = 2 };

typedef struct {
    Settings settings;
    Config config;
    Tokenizer *tokenizer;
    tn_value params, tokens;
} Run;

static int64_t at_most(int64_t count, int64_t limit) { return count < limit ? count : limit; }

static int64_t padded_length(const Run *run, int64_t length, int64_t multiple) {
    return at_most((length + multiple - 1) / multiple * multiple, run->config.context);
}

/* The step's first argument is a state that it replaces, so it may write the new one in place. */
static tn_function compile_step(tn_callback *step, Run *run) {
    tn_jit_options options = {sizeof options, .donate = TN_INTS(0)};
    return tn_jit(tn_fn(step, run), &options);
}

/* ---- Generating ---- */

/* From (cache, params, tokens, start, last, key) to (cache, [next token], logits). */
static tn_value generate_step(tn_value args, void *data) {
    const Run *run = data;
    tn_value cache = tn_at(args, 0), start = tn_at(args, 3);
    tn_value logits = model_next_logits(&run->config, tn_at(args, 1), &cache, tn_at(args, 2), start, tn_at(args, 4));
    tn_value token = choose_token(&run->settings.options.sampling, logits, tn_key_fold_in(tn_at(args, 5), start));
    return TN_LIST(cache, tn_expand_dims(token, 0), logits);
}

static tn_status add_tokens(Run *run, int64_t known, int64_t wanted) {
    tn_function step = compile_step(generate_step, run);
    tn_value cache = model_new_cache(&run->config, padded_length(run, known + wanted, CACHE_MULTIPLE));
    int64_t padding = padded_length(run, known, PROMPT_MULTIPLE) - known, added = 0;
    tn_value input = tn_pad_constant(run->tokens, TN_INTS(0), TN_INTS(padding), 0);
    tn_value key = tn_key((uint64_t)run->settings.options.sampling.seed), all_logits = TN_LIST();
    tn_status status = TN_OK;
    double start_time = 0;
    for (bool ended = false; !ended && added < wanted;) {
        tn_scope scope = tn_open();
        tn_value start = tn_int(added ? known + added - 1 : 0), last = tn_int(added ? 0 : known - 1);
        tn_value result = tn_call(step, TN_LIST(cache, run->params, input, start, last, key));
        int64_t token = 0;
        status = tn_read(tn_at(result, 1), TN_I64, &token, 1);
        if (status == TN_OK) status = tn_update(&cache, tn_at(result, 0));
        if (status == TN_OK) status = tn_update(&input, tn_at(result, 1));
        if (status == TN_OK && run->settings.options.logits_file)
            status = tn_update(&all_logits, tn_append(all_logits, tn_at(result, 2)));
        tn_close(scope);
        ended = status != TN_OK || token == run->config.end_token;
        if (!ended) tokenizer_print(run->tokenizer, token, stdout);
        fflush(stdout);
        if (++added == COMPILING_STEPS) start_time = now();
    }
    putchar('\n');
    if (status != TN_OK) return status;
    if (added > COMPILING_STEPS)
        fprintf(stderr, "%" PRId64 " tokens, %.1f a second\n", added,
                (double)(added - COMPILING_STEPS) / (now() - start_time));
    return run->settings.options.logits_file ? tn_save(run->settings.options.logits_file, tn_stack(all_logits, 0))
                                             : TN_OK;
}

static tn_status generate(Run *run, const char *prompt) {
    /* With no prompt, a new document starts. */
    if (!tn_size(run->tokens) && run->config.end_token >= 0)
        run->tokens = tn_full(TN_I32, TN_DIMS(1), (double)run->config.end_token);
    int64_t known = tn_size(run->tokens), room = run->config.context - known;
    if (known < 1 || room < 1)
        return FAIL("the prompt has %" PRId64 " tokens, and the model takes from 1 to %" PRId64, known,
                    run->config.context - 1);
    if (room < run->settings.tokens) fprintf(stderr, "the model has room for %" PRId64 " more tokens\n", room);
    fputs(prompt, stdout);
    return add_tokens(run, known, at_most(run->settings.tokens, room));
}

/* ---- Tuning ---- */

/* From ((params, optimizer), passages) to ((params, optimizer), loss). */
static tn_value tune_step(tn_value args, void *data) {
    Run *run = data;
    tn_value params = tn_at(tn_at(args, 0), 0), optimizer = tn_at(tn_at(args, 0), 1);
    tn_value result = tn_call(tn_value_and_grad(tn_fn(model_loss, &run->config)), TN_LIST(params, tn_at(args, 1)));
    int64_t steps = run->settings.steps;
    tn_value rate = tn_cosine_schedule(tn_get(optimizer, "step"), run->settings.rate, 0, steps / 10, steps);
    tn_adamw_options options = {sizeof options, .min_decay_rank = 2};
    tn_value grads = tn_clip_by_global_norm(tn_at(result, 1), 1);
    return TN_LIST(tn_adamw_with(params, grads, optimizer, rate, &options), tn_at(result, 0));
}

/* Passages from random places in the text, each with the token that follows it. */
static tn_value draw_passages(const Run *run, int64_t step) {
    int64_t total = tn_size(run->tokens),
            length = at_most(at_most(run->settings.length, run->config.context), total - 1);
    tn_value key = tn_key_fold_in(tn_key((uint64_t)run->settings.options.sampling.seed), tn_int(step));
    tn_value starts = tn_random_int(key, TN_I32, TN_DIMS(run->settings.batch, 1), 0, total - length);
    return tn_take(run->tokens, tn_add(starts, tn_arange(TN_I32, 0, length + 1, 1)), 0);
}

static tn_status tune(Run *run) {
    if (tn_size(run->tokens) < 2) return FAIL("tune needs a text of two tokens or more, from --text or --prompt");
    tn_status status = folder_make(run->settings.output);
    tn_function step = compile_step(tune_step, run);
    tn_scope setup = tn_open();
    tn_value state = tn_close_with(setup, TN_LIST(run->params, tn_adamw_init(run->params)));
    tn_release(run->params);
    for (int64_t number = 1; status == TN_OK && number <= run->settings.steps; number++) {
        tn_scope scope = tn_open();
        double start_time = now();
        tn_value result = tn_call(step, TN_LIST(state, draw_passages(run, number)));
        double loss = tn_item(tn_at(result, 1));
        status = tn_update(&state, tn_at(result, 0));
        if (status == TN_OK && !isfinite(loss)) status = FAIL("the loss is %f; try a lower --rate", loss);
        if (status == TN_OK) printf("step %" PRId64 "  loss %.5f  %.2f s\n", number, loss, now() - start_time);
        fflush(stdout);
        tn_close(scope);
    }
    return status == TN_OK ? folder_save(run->settings.output, run->settings.folder, tn_at(state, 0)) : status;
}

/* ---- The program ---- */

static bool succeeds(Run *run) {
    const Settings *settings = &run->settings;
    if (folder_read_config(settings->folder, &run->config) != TN_OK) return false;
    run->tokenizer = folder_read_tokenizer(settings->folder, run->config.vocabulary);
    if (!run->tokenizer) return false;
    tn_value text = options_text(&settings->options);
    if (tn_check(text) != TN_OK) return false;
    run->tokens = tokenizer_encode(run->tokenizer, tn_static_text_of(text));
    if (tn_check(run->tokens) != TN_OK) return false;
    if (settings->action == TOKENIZE) return print_ids(run->tokens) == TN_OK;
    run->params = folder_read_params(settings->folder, &run->config);
    if (tn_check(run->params) != TN_OK) return false;
    return (settings->action == TUNE ? tune(run) : generate(run, tn_static_text_of(text))) == TN_OK;
}

int main(int count, char **arguments) {
    Run run = {settings_parse(count, arguments)};
    tn_scope scope = tn_open();
    bool succeeded = succeeds(&run);
    if (!succeeded) fprintf(stderr, "gpt2: %s\n", tn_last_error());
    tokenizer_free(run.tokenizer);
    tn_close(scope);
    return !succeeded;
}
