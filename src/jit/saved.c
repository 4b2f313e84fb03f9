/* Executables in files. */
#include "format/executable/executable.h"
#include "jit/executable.h"
#include "op/operands.h"
#include "trace/weak.h"

tn_status tn_executable_save(const char *path, tn_executable handle) {
    const Executable *executable = value_executable("tn_executable_save", handle);
    if (!executable) return status_of(false);
    const Staged *staged = executable->variant->staged;
    tn_scope scope = tn_open();
    ExecutableParts parts = {staged->graph, value_share(executable->captures), value_share(staged->arguments),
                             value_share(staged->results), executable->runner->settings->options.donate};
    bool saved = executable_file_save(path, &parts);
    if (!saved) failure_prefix("tn_executable_save");
    tn_status status = status_of(saved);
    tn_close(scope);
    return status;
}

/* Tracing this gives the saved graph again, on the device of the scope that loads it. */
static tn_value replay(tn_value args, void *data) {
    const ExecutableParts *parts = data;
    Values inputs = values_of_leaves(TN_LIST(args, parts->captures));
    return inputs.at ? tn_rebuild(parts->result, weak_bind_graph(parts->graph, inputs.at)) : value_failed();
}

tn_executable tn_executable_load(const char *path, const tn_jit_options *given) {
    tn_jit_options options;
    ExecutableParts parts;
    if (!options_read("tn_executable_load", &options, sizeof options, given)) return (tn_executable){value_failed()};
    tn_scope scope = tn_open();
    if (!executable_file_load(path, &parts)) {
        failure_prefix("tn_executable_load");
        return (tn_executable){tn_close_with(scope, value_failed())};
    }
    if (!options.donate.count) options.donate = parts.donate;
    return (tn_executable){tn_close_with(scope, tn_compile(tn_fn(replay, &parts), parts.arguments, &options).handle)};
}
