/* Chats with a Llama model, or continues a text. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "chat.h"
#include "language/clock.h"
#include "language/files.h"
#include "session.h"
#include "settings.h"
#include "weights.h"

typedef struct {
    Settings settings;
    Source source;
    Vocabulary vocabulary; /* with no tokenizer if only ids go in and out */
    Chat chat;
    Session session;
    int32_t unread; /* the token that comes before the next prompt, or NO_TOKEN */
} Run;

/* ---- Prompts ---- */

static tn_value parse_ids(const char *text, int64_t vocabulary) {
    int32_t *ids = calloc(strlen(text) + 1, sizeof *ids);
    if (!ids) return tn_error("out of memory");
    int64_t count = 0;
    bool is_valid = true;
    for (const char *at = text; is_valid && *at; at += strspn(at, ", ")) {
        char *end;
        long id = strtol(at, &end, 10);
        is_valid = end > at && id >= 0 && id < vocabulary;
        ids[count++] = (int32_t)id;
        at = end;
    }
    tn_value tokens = is_valid ? tn_tensor(TN_I32, TN_DIMS(count), ids)
                               : tn_error(formatted("--tokens takes ids from 0 to %" PRId64, vocabulary - 1));
    free(ids);
    return tokens;
}

static tn_value encode(Run *run, const char *text) {
    tn_value tokens =
        run->chat.markup ? chat_turn(&run->chat, text) : tokenizer_encode(run->vocabulary.tokenizer, text);
    if (run->unread == NO_TOKEN) return tokens;
    return tn_concatenate(TN_LIST(tn_tensor(TN_I32, TN_DIMS(1), &run->unread), tokens), 0);
}

static tn_value read_prompt(Run *run) {
    if (run->settings.ids) return parse_ids(run->settings.ids, run->source.config.vocabulary);
    tn_value text = options_text(&run->settings.options);
    return tn_check(text) == TN_OK ? encode(run, tn_static_text_of(text)) : text;
}

/* ---- Generating ---- */

/* How many tokens may follow the prompt. */
static tn_status count_room(const Run *run, tn_value prompt, int64_t *room) {
    int64_t context = run->source.config.context, length = run->session.length + tn_size(prompt);
    *room = context - length < run->settings.generate ? context - length : run->settings.generate;
    tn_status status = tn_check(prompt);
    if (status != TN_OK || (tn_size(prompt) && length < context)) return status;
    return FAIL("the text has %" PRId64 " tokens, and the model takes from 1 to %" PRId64, length, context - 1);
}

/* Takes each new token, and tells whether more may follow. */
typedef bool Listener(int32_t token, void *data);

static tn_status generate(Run *run, tn_value prompt, int64_t most, Listener *listen, void *data) {
    const char *logits_file = run->settings.options.logits_file;
    tn_value logits = TN_LIST();
    const void *ids;
    int32_t token = NO_TOKEN;
    tn_status status = tn_data(prompt, &ids);
    if (status == TN_OK) status = session_read(&run->session, ids, tn_size(prompt), &token);
    while (status == TN_OK) {
        if (logits_file) logits = tn_append(logits, run->session.logits);
        if (!listen(token, data) || !--most) break;
        status = session_read(&run->session, &token, 1, &token);
    }
    return status == TN_OK && logits_file ? tn_save(logits_file, tn_stack(logits, 0)) : status;
}

static bool print_token(int32_t token, void *data) {
    Run *run = data;
    run->unread = vocabulary_ends_at(&run->vocabulary, token) ? NO_TOKEN : token;
    if (run->unread != NO_TOKEN) tokenizer_print(run->vocabulary.tokenizer, token, stdout);
    fflush(stdout);
    return run->unread != NO_TOKEN;
}

static tn_status answer(Run *run, tn_value prompt) {
    int64_t room;
    tn_status status = count_room(run, prompt, &room);
    if (status != TN_OK) return status;
    status = generate(run, prompt, room, print_token, run);
    putchar('\n');
    fflush(stdout);
    if (status == TN_OK && run->unread != NO_TOKEN && room < run->settings.generate)
        fputs("the model's context is full\n", stderr);
    return status;
}

static tn_status converse(Run *run) {
    char *line = NULL;
    size_t capacity = 0;
    tn_status status = TN_OK;
    while (status == TN_OK) {
        if (isatty(STDIN_FILENO)) fputs("> ", stderr);
        ssize_t length = getline(&line, &capacity, stdin);
        if (length < 0) break;
        if (strlen(line) < (size_t)length) status = FAIL("the input is not text, since it holds a zero byte");
        normalize_text(line);
        line[strcspn(line, "\n")] = '\0';
        tn_scope scope = tn_open();
        if (status == TN_OK && *line) status = answer(run, encode(run, line));
        tn_close(scope);
    }
    free(line);
    return status;
}

/* ---- Measuring ---- */

typedef struct {
    json_t *tokens;
    double first, last; /* the times of those tokens */
} Record;

static bool record_token(int32_t token, void *data) {
    Record *record = data;
    record->last = now();
    if (!json_array_size(record->tokens)) record->first = record->last;
    return json_array_append_new(record->tokens, json_integer(token)) == 0;
}

static tn_status measure(Run *run, tn_value prompt) {
    enum { COMPILING_STEPS = 2 }; /* the prompt's, and the first of one token */
    int64_t room;
    Record record = {json_array()};
    tn_status status = count_room(run, prompt, &room);
    if (status == TN_OK) status = session_reserve(&run->session, tn_size(prompt) + room);
    if (status == TN_OK) status = generate(run, prompt, room > 1 ? COMPILING_STEPS : 1, record_token, &record);
    json_array_clear(record.tokens);
    run->session.length = 0;
    double start = now();
    if (status == TN_OK) status = generate(run, prompt, room, record_token, &record);
    json_t *report = json_pack("{sosfsf}", "tokens", record.tokens, "prompt_ms", 1e3 * (record.first - start),
                               "generate_ms", 1e3 * (record.last - record.first));
    if (status == TN_OK && (json_dumpf(report, stdout, JSON_REAL_PRECISION(6)) != 0 || putchar('\n') == EOF))
        status = FAIL("cannot print the report");
    json_decref(report);
    return status;
}

static tn_status explain(Run *run, tn_value prompt) {
    int64_t room;
    tn_status status = count_room(run, prompt, &room);
    if (status == TN_OK) status = session_reserve(&run->session, tn_size(prompt) + room);
    if (status != TN_OK) return status;
    tn_value text = session_explain(&run->session, tn_size(prompt), run->settings.stage);
    if (tn_check(text) == TN_OK) fputs(tn_static_text_of(text), stdout);
    return tn_check(text);
}

/* ---- The program ---- */

static tn_status read_vocabulary(Run *run) {
    const Settings *settings = &run->settings;
    if (settings->ids && (settings->json || settings->stage)) return TN_OK;
    tn_status status = vocabulary_read(&run->vocabulary, &run->source);
    run->unread = run->vocabulary.start;
    if (status != TN_OK || settings->raw || settings->ids) return status;
    return chat_start(&run->chat, &run->vocabulary, settings->system);
}

static tn_status execute(Run *run) {
    const Settings *settings = &run->settings;
    tn_status status = source_open(&run->source, settings->model);
    if (status == TN_OK) status = read_vocabulary(run);
    if (status != TN_OK) return status;
    tn_value prompt = settings_have_prompt(settings) ? read_prompt(run) : tn_none();
    if ((status = tn_check(prompt)) != TN_OK) return status;
    if (settings->tokenize) return print_ids(prompt);
    tn_value params = read_params(&run->source, settings->bits);
    if ((status = tn_check(params)) != TN_OK) return status;
    run->source.config.exact = settings->exact;
    session_start(&run->session, &run->source.config, &settings->options.sampling, params);
    if (settings->stage) return explain(run, prompt);
    if (settings->json) return measure(run, prompt);
    return settings_have_prompt(settings) ? answer(run, prompt) : converse(run);
}

int main(int count, char **arguments) {
    Run run = {settings_parse(count, arguments)};
    tn_scope scope = tn_open();
    tn_status status = execute(&run);
    if (status != TN_OK) fprintf(stderr, "llama: %s\n", tn_last_error());
    tokenizer_free(run.vocabulary.tokenizer);
    source_close(&run.source);
    tn_close(scope);
    return status != TN_OK;
}
