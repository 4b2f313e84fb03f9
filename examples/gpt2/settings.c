#include "settings.h"

#include <string.h>

static const char usage[] = "usage: gpt2 generate|tune|tokenize FOLDER [options]\n"
                            "FOLDER holds config.json, model.safetensors, vocab.json and merges.txt.\n\n"
                            "  --prompt TEXT    the text to continue, to learn or to tokenize\n"
                            "  --text FILE      the same from a file\n"
                            "  --seed N         for sampling, and for the order of training (0)\n"
                            "generate:\n"
                            "  --tokens N       the most tokens to add (64)\n" SAMPLING_USAGE "tune:\n"
                            "  --output FOLDER  where the tuned model goes\n"
                            "  --steps N        (100)\n"
                            "  --batch N        passages in a step (4)\n"
                            "  --length N       tokens in a passage, if the text and the model allow so many (64)\n"
                            "  --rate X         the peak learning rate (1e-4)\n";

static Action parse_action(const char *name) {
    static const char *const names[] = {[GENERATE] = "generate", [TUNE] = "tune", [TOKENIZE] = "tokenize"};
    for (Action action = GENERATE; action <= TOKENIZE; action++)
        if (strcmp(name, names[action]) == 0) return action;
    refuse("there is no command ", name);
}

Settings settings_parse(int count, char **arguments) {
    static const struct option flags[] = {SHARED_FLAGS,
                                          {"tokens", required_argument, NULL, 'n'},
                                          {"output", required_argument, NULL, 'o'},
                                          {"steps", required_argument, NULL, 's'},
                                          {"batch", required_argument, NULL, 'b'},
                                          {"length", required_argument, NULL, 'l'},
                                          {"rate", required_argument, NULL, 'r'},
                                          {0}};
    Settings settings = {
        .options = DEFAULT_OPTIONS, .tokens = 64, .steps = 100, .batch = 4, .length = 64, .rate = 1e-4};
    for (int flag; (flag = getopt_long(count, arguments, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 'n': settings.tokens = parse_count(optarg, 1); break;
        case 'o': settings.output = optarg; break;
        case 's': settings.steps = parse_count(optarg, 1); break;
        case 'b': settings.batch = parse_count(optarg, 1); break;
        case 'l': settings.length = parse_count(optarg, 1); break;
        case 'r': settings.rate = parse_number(optarg); break;
        default: options_take(&settings.options, flag, usage);
        }
    }
    if (count - optind != 2) refuse("expected a command and a folder", "");
    settings.action = parse_action(arguments[optind]);
    settings.folder = arguments[optind + 1];
    if (settings.action == TUNE && !settings.output) refuse("tune needs --output", "");
    return settings;
}
