#include "settings.h"

static const char usage[] =
    "usage: llama MODEL [options]\n"
    "MODEL is a GGUF file, or a folder with config.json, tokenizer.json and safetensors.\n"
    "Without a prompt it chats, taking a message from each line of the input.\n\n"
    "  --prompt TEXT    one message to answer\n"
    "  --text FILE      the same from a file\n"
    "  --system TEXT    the system message, in place of the model's own\n"
    "  --raw            continues the prompt as it is, with no markup for a chat\n"
    "  --tokens 1,2,3   continues these token ids\n"
    "  --generate N     the most tokens in a reply (512)\n" SAMPLING_USAGE "  --seed N         for sampling (0)\n"
    "  --bits N         quantises plain weights to 8 or 4 bits as they load\n"
    "  --exact          multiplies a prompt by quantised weights in floats, not in fixed point\n"
    "  --json           warms up, generates all N tokens, and prints their ids and the times\n"
    "  --tokenize       only prints the prompt's ids\n"
    "  --explain STAGE  only prints a stage of compiling a layer for the prompt, such as kernels\n";

bool settings_have_prompt(const Settings *settings) {
    return settings->options.prompt || settings->options.text_file || settings->ids;
}

static void check(const Settings *settings) {
    const Options *options = &settings->options;
    if (settings->bits && settings->bits != 8 && settings->bits != 4) refuse("--bits must be 8 or 4", "");
    if (settings->ids && (options->prompt || options->text_file)) refuse("give a text or --tokens, not both", "");
    if (settings->system && (settings->raw || settings->ids)) refuse("only a chat has a --system message", "");
    if (!settings_have_prompt(settings) &&
        (settings->raw || settings->json || settings->tokenize || settings->stage || options->logits_file))
        refuse("--raw, --json, --tokenize, --explain and --logits need a prompt", "");
}

Settings settings_parse(int count, char **arguments) {
    static const struct option flags[] = {SHARED_FLAGS,
                                          {"system", required_argument, NULL, 's'},
                                          {"raw", no_argument, NULL, 'r'},
                                          {"tokens", required_argument, NULL, 'i'},
                                          {"generate", required_argument, NULL, 'n'},
                                          {"bits", required_argument, NULL, 'b'},
                                          {"exact", no_argument, NULL, 'a'},
                                          {"json", no_argument, NULL, 'j'},
                                          {"tokenize", no_argument, NULL, 'z'},
                                          {"explain", required_argument, NULL, 'x'},
                                          {0}};
    Settings settings = {.options = DEFAULT_OPTIONS, .generate = 512};
    for (int flag; (flag = getopt_long(count, arguments, "h", flags, NULL)) != -1;) {
        switch (flag) {
        case 's': settings.system = optarg; break;
        case 'r': settings.raw = true; break;
        case 'i': settings.ids = optarg; break;
        case 'n': settings.generate = parse_count(optarg, 1); break;
        case 'b': settings.bits = (int)parse_count(optarg, 1); break;
        case 'a': settings.exact = true; break;
        case 'j': settings.json = true; break;
        case 'z': settings.tokenize = true; break;
        case 'x': settings.stage = optarg; break;
        default: options_take(&settings.options, flag, usage);
        }
    }
    if (count - optind != 1) refuse("expected one model", "");
    settings.model = arguments[optind];
    check(&settings);
    return settings;
}
