#include "chat.h"

#include <string.h>

#include "language/files.h"

typedef struct Markup {
    const char *sign; /* by which its templates are known */
    const char *before_system, *system_to_user, *before_user, *after_user;
    const char *reply_end, *after_reply;
} Markup;

#define HEADER(role) "<|start_header_id|>" role "<|end_header_id|>\n\n"

static const Markup markups[] = {
    {"<|im_start|>", "<|im_start|>system\n", "<|im_end|>\n<|im_start|>user\n", "<|im_start|>user\n",
     "<|im_end|>\n<|im_start|>assistant\n", "<|im_end|>", "\n"},
    {"<|start_header_id|>", HEADER("system"), "<|eot_id|>" HEADER("user"), HEADER("user"),
     "<|eot_id|>" HEADER("assistant"), "<|eot_id|>", ""},
    {"<|user|>", "<|system|>\n", "</s>\n<|user|>\n", "<|user|>\n", "</s>\n<|assistant|>\n", "</s>", "\n"},
    {"<<SYS>>", "[INST] <<SYS>>\n", "\n<</SYS>>\n\n", "[INST] ", " [/INST]", "</s>", "<s>"},
    {"[INST]", "[INST] ", "\n\n", "[INST] ", " [/INST]", "</s>", ""},
};

/* A system message that the template spells out in full, or NULL. */
static const char *own_system_message(const Markup *markup, const char *template) {
    for (const char *at = template; (at = strstr(at, markup->before_system));) {
        at += strlen(markup->before_system);
        const char *end = strstr(at, markup->reply_end);
        if (end && end > at && at + strcspn(at, "{}+") > end) return formatted("%.*s", (int)(end - at), at);
    }
    return NULL;
}

tn_status chat_start(Chat *chat, Vocabulary *vocabulary, const char *system) {
    const char *template = vocabulary->chat_template;
    for (const Markup *markup = markups; template && markup < markups + sizeof markups / sizeof *markups; markup++) {
        int32_t end = tokenizer_special(vocabulary->tokenizer, markup->reply_end);
        if (!strstr(template, markup->sign) || end == NO_TOKEN) continue;
        vocabulary_add_end(vocabulary, end);
        *chat = (Chat){markup, vocabulary->tokenizer, system ? system : own_system_message(markup, template)};
        return TN_OK;
    }
    return FAIL("the model has no chat template%s; continue a text with --raw and --prompt",
                template ? " that this program knows" : "");
}

tn_value chat_turn(Chat *chat, const char *message) {
    const Markup *markup = chat->markup;
    const char *pieces[] = {"", "", markup->before_user, message, markup->after_user};
    if (chat->has_begun) pieces[0] = formatted("%s%s", markup->reply_end, markup->after_reply);
    else if (chat->system) {
        pieces[0] = markup->before_system;
        pieces[1] = chat->system;
        pieces[2] = markup->system_to_user;
    }
    chat->has_begun = true;
    return tokenizer_encode_pieces(chat->tokenizer, 5, pieces);
}
