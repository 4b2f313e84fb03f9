/* The public ways to read a StableHLO program. */
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <tenon/stablehlo.h>
#include <unistd.h>

#include "format/stablehlo/bytecode/bytecode.h"
#include "format/stablehlo/exported.h"
#include "format/stablehlo/import.h"
#include "op/function/graph_function.h"

/* Counts of operations and values stay far inside an int. */
enum { MAX_TEXT_BYTES = INT32_MAX };

/* @main, or failing that the only public function. */
static Span default_entry(const Module *module) {
    Span main = {"main", strlen("main")}, found = main;
    int public_count = 0;
    for (int i = 0; i < module->functions.symbols.count; i++) {
        const FunctionSyntax *function = module->functions.symbols.at[i].item;
        if (function->is_private || !function->body) continue;
        found = function->name;
        public_count++;
    }
    return public_count == 1 && !symbols_find(&module->functions, main) ? found : main;
}

/* The function's name as the text spells it, which may be with escapes. */
static Span named_entry(Module *module, const char *entry) {
    for (int i = 0; i < module->functions.symbols.count; i++) {
        Span spelled = module->functions.symbols.at[i].name;
        const char *name = span_unescape(&module->source, spelled);
        if (name && strcmp(name, entry) == 0) return spelled;
    }
    return (Span){entry, strlen(entry)};
}

static bool is_binary(Span start) { return is_bytecode(start) || may_be_exported(start); }

/* A zero byte follows the text. */
static void open_text(Source *source, Span text) {
    const char *zero = memchr(text.at, '\0', text.length);
    source->text = text.at;
    source->length = (int64_t)text.length;
    if (zero)
        source_fail(source, zero, TN_ERROR_FORMAT,
                    "a zero byte: this is not UTF-8 text, MLIR bytecode or a serialised jax.export.Exported");
    else if (span_strip(&text, "\xEF\xBB\xBF")) source->text = text.at;
}

/* If the bytes are text, a zero follows them. */
static tn_function read_program(Span bytes, const tn_stablehlo_options *options) {
    Module *module = NEW(Module);
    if (!module) return function_from_graph(NULL);
    tn_scope scope = tn_open();
    Source *source = &module->source;
    source->name = options->name;
    Exported exported = {.module = bytes};
    Text disassembly = {0};
    if (!is_binary(bytes)) open_text(source, bytes);
    else if (is_bytecode(bytes) || exported_open(&exported, source, bytes))
        bytecode_disassemble(source, exported.module, &disassembly);

    const Graph *graph = NULL;
    bool takes_constants = false;
    tn_value signature = {0};
    if (!source->failed && module_parse(module)) {
        Span entry = options->entry ? named_entry(module, options->entry) : default_entry(module);
        graph =
            import_function(&(Importer){module, exported.takes_platform ? exported.platform : -1}, entry, source->text);
        const FunctionSyntax *syntax = symbols_find(&module->functions, entry);
        takes_constants = graph && syntax->takes_constants;
        if (graph && options->signature) signature = function_signature(source, syntax);
        if (source->failed) graph = NULL;
        if (graph && exported.source && span_is(entry, "main")) graph = exported_graph(&exported, graph);
    }
    if (!graph) failure_restore(&source->failure);
    tn_function function = function_for_replicas(graph, module->mesh_size);
    if (takes_constants)
        function_advise(function, "the first parameters are constants that JAX left out of the text; pass them too, or "
                                  "print the program with jax.export");
    module_free(module);
    memory_free(module);
    text_free(&disassembly);
    const Object *declared = retain(value_peek(signature));
    function.handle = tn_close_with(scope, function.handle);
    if (declared && options->signature) *options->signature = value_take(declared);
    return function;
}

static tn_function read_buffer(const Text *buffer, const tn_stablehlo_options *options) {
    return text_ok(buffer) ? read_program((Span){text_string(buffer), buffer->length}, options)
                           : function_from_graph(NULL);
}

static bool check_length(const char *name, size_t length) {
    return length <= MAX_TEXT_BYTES ||
           fail(TN_ERROR_UNSUPPORTED, "%s: a program's text must be under 2 GiB; pass large tensors as arguments",
                name);
}

tn_function tn_stablehlo_parse_with(const char *text, const tn_stablehlo_options *given) {
    tn_stablehlo_options options;
    if (!text) return (tn_function){argument_error("tn_stablehlo_parse: the text is NULL")};
    if (!options_read("tn_stablehlo_parse", &options, sizeof options, given)) return function_from_graph(NULL);
    if (!options.name) options.name = "<text>";
    size_t length = strlen(text);
    if (is_bytecode((Span){text, length}))
        return (tn_function){
            argument_error("tn_stablehlo_parse: MLIR bytecode has zero bytes in it; call tn_stablehlo_parse_bytes")};
    return check_length(options.name, length) ? read_program((Span){text, length}, &options)
                                              : function_from_graph(NULL);
}

tn_function tn_stablehlo_parse_bytes(const void *bytes, size_t size, const tn_stablehlo_options *given) {
    tn_stablehlo_options options;
    if (!bytes) return (tn_function){argument_error("tn_stablehlo_parse_bytes: the bytes are NULL")};
    if (!options_read("tn_stablehlo_parse_bytes", &options, sizeof options, given)) return function_from_graph(NULL);
    if (!options.name) options.name = "<bytes>";
    if (!check_length(options.name, size)) return function_from_graph(NULL);
    if (is_binary((Span){bytes, size})) return read_program((Span){bytes, size}, &options);
    Text copy = {0};
    text_add_bytes(&copy, bytes, size);
    tn_function function = read_buffer(&copy, &options);
    text_free(&copy);
    return function;
}

tn_function tn_stablehlo_parse(const char *text) { return tn_stablehlo_parse_with(text, NULL); }

static bool fail_file(const char *path, const char *action) {
    return fail(errno == ENOMEM ? TN_ERROR_MEMORY : TN_ERROR_IO, "%s: cannot %s it: %s", path, action,
                strerror_l(errno, text_locale()));
}

/* Reads to the end, so that a pipe will do, or to a zero byte that no program would have. */
static bool read_file(const char *path, Text *text) {
    int file = (int)TEMP_FAILURE_RETRY(open(path, O_RDONLY | O_CLOEXEC));
    if (file < 0) return fail_file(path, "open");
    struct stat facts;
    bool was_read = fstat(file, &facts) != 0 || !S_ISREG(facts.st_mode) || check_length(path, (size_t)facts.st_size);
    while (was_read && !text->failed && text->length <= MAX_TEXT_BYTES) {
        char block[16384];
        ssize_t count = TEMP_FAILURE_RETRY(read(file, block, sizeof block));
        if (count < 0) was_read = fail_file(path, "read");
        if (count <= 0) break;
        text_add_bytes(text, block, (size_t)count);
        if (text->length >= 4 && !is_binary((Span){text_string(text), text->length}) &&
            memchr(block, '\0', (size_t)count))
            break;
    }
    close(file);
    return was_read && check_length(path, text->length);
}

tn_function tn_stablehlo_load_with(const char *path, const tn_stablehlo_options *given) {
    tn_stablehlo_options options;
    if (!path) return (tn_function){argument_error("tn_stablehlo_load: the path is NULL")};
    if (!options_read("tn_stablehlo_load", &options, sizeof options, given)) return function_from_graph(NULL);
    if (!options.name) options.name = path;
    Text text = {0};
    tn_function function = read_file(path, &text) ? read_buffer(&text, &options) : function_from_graph(NULL);
    text_free(&text);
    return function;
}

tn_function tn_stablehlo_load(const char *path) { return tn_stablehlo_load_with(path, NULL); }
