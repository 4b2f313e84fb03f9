#include "settings.h"

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char usage[] = "usage: gpt2 generate|tune|tokenize FOLDER [options]\n"
                            "FOLDER holds config.json, model.safetensors, vocab.json and merges.txt.\n\n"
                            "  --prompt TEXT    the text to continue, to learn or to tokenize\n"
                            "  --text FILE      the same from a file\n"
                            "  --seed N         for sampling, and for the order of training (0)\n"
                            "generate:\n"
                            "  --tokens N       the most tokens to add (64)\n"
                            "  --temperature X  0 takes the likeliest token, and 1 samples as the model predicts (0)\n"
                            "  --top-k N        samples among the N likeliest; 0 means all (50)\n"
                            "  --logits FILE    saves the logits of each step, as .npy or .safetensors\n"
                            "tune:\n"
                            "  --output FOLDER  where the tuned model goes\n"
                            "  --steps N        (100)\n"
                            "  --batch N        passages in a step (4)\n"
                            "  --length N       tokens in a passage, if the text and the model allow so many (64)\n"
                            "  --rate X         the peak learning rate (1e-4)\n";

static _Noreturn void refuse(const char *problem, const char *text) {
    fprintf(stderr, "gpt2: %s%s; see --help\n", problem, text);
    exit(2);
}

static double parse_number(const char *text) {
    char *end;
    double number = strtod(text, &end);
    if (end == text || *end || !(number >= 0 && number <= INT32_MAX))
        refuse("expected a number from 0 to 2147483647, not ", text);
    return number;
}

static int64_t parse_count(const char *text, int least) {
    double number = parse_number(text);
    if (number < least || number != floor(number))
        refuse(least ? "expected a positive whole number, not " : "expected a whole number, not ", text);
    return (int64_t)number;
}

static Action parse_action(const char *name) {
    static const char *const names[] = {[GENERATE] = "generate", [TUNE] = "tune", [TOKENIZE] = "tokenize"};
    for (Action action = GENERATE; action <= TOKENIZE; action++)
        if (strcmp(name, names[action]) == 0) return action;
    refuse("there is no command ", name);
}

Settings settings_parse(int count, char **arguments) {
    static const struct option flags[] = {{"prompt", required_argument, NULL, 'p'},
                                          {"text", required_argument, NULL, 'f'},
                                          {"seed", required_argument, NULL, 'e'},
                                          {"tokens", required_argument, NULL, 'n'},
                                          {"temperature", required_argument, NULL, 't'},
                                          {"top-k", required_argument, NULL, 'k'},
                                          {"logits", required_argument, NULL, 'g'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"steps", required_argument, NULL, 's'},
                                          {"batch", required_argument, NULL, 'b'},
                                          {"length", required_argument, NULL, 'l'},
                                          {"rate", required_argument, NULL, 'r'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    Settings settings = {.tokens = 64, .top_k = 50, .steps = 100, .batch = 4, .length = 64, .rate = 1e-4};
    for (int flag; (flag = getopt_long(count, arguments, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'p': settings.prompt = optarg; break;
        case 'f': settings.text_file = optarg; break;
        case 'e': settings.seed = parse_count(optarg, 0); break;
        case 'n': settings.tokens = parse_count(optarg, 1); break;
        case 't': settings.temperature = parse_number(optarg); break;
        case 'k': settings.top_k = parse_count(optarg, 0); break;
        case 'g': settings.logits_file = optarg; break;
        case 'o': settings.output = optarg; break;
        case 's': settings.steps = parse_count(optarg, 1); break;
        case 'b': settings.batch = parse_count(optarg, 1); break;
        case 'l': settings.length = parse_count(optarg, 1); break;
        case 'r': settings.rate = parse_number(optarg); break;
        case 'h': fputs(usage, stdout); exit(0);
        default: fputs(usage, stderr); exit(2);
        }
    }
    if (count - optind != 2) refuse("expected a command and a folder", "");
    settings.action = parse_action(arguments[optind]);
    settings.folder = arguments[optind + 1];
    if (settings.prompt && settings.text_file) refuse("give --prompt or --text, not both", "");
    if (settings.action == TUNE && !settings.output) refuse("tune needs --output", "");
    return settings;
}
