#include "language/options.h"

#include <err.h>
#include <math.h>
#include <stdlib.h>

#include "language/files.h"

_Noreturn void refuse(const char *problem, const char *text) { errx(2, "%s%s; see --help", problem, text); }

double parse_number(const char *text) {
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= 0 && number <= INT32_MAX))
        refuse("expected a number from 0 to 2147483647, not ", text);
    return number;
}

int64_t parse_count(const char *text, int least) {
    double number = parse_number(text);
    if (number < least || number != floor(number))
        refuse(least ? "expected a positive whole number, not " : "expected a whole number, not ", text);
    return (int64_t)number;
}

void options_take(Options *options, int flag, const char *usage) {
    switch (flag) {
    case 'p': options->prompt = optarg; break;
    case 'f': options->text_file = optarg; break;
    case 'g': options->logits_file = optarg; break;
    case 'e': options->sampling.seed = parse_count(optarg, 0); break;
    case 't': options->sampling.temperature = parse_number(optarg); break;
    case 'k': options->sampling.top_k = parse_count(optarg, 0); break;
    case 'h': fputs(usage, stdout); exit(0);
    default: fputs(usage, stderr); exit(2);
    }
    if (options->prompt && options->text_file) refuse("give --prompt or --text, not both", "");
}

tn_value options_text(const Options *options) {
    return options->text_file ? read_text(options->text_file) : tn_static_text(options->prompt ? options->prompt : "");
}
