/* Finds the plugins that pip has installed. Only Python knows where its packages are, so it is asked. */
#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/xla/pjrt/plugin.h"

enum { MAX_ANSWER_BYTES = 1 << 20 };

/* Under a folder of packages, the best first. */
static const struct {
    const char *path;
    bool is_for_gpu;
} known_plugins[] = {{"jax_plugins/xla_cuda13/xla_cuda_plugin.so", true},
                     {"jax_plugins/xla_cuda12/xla_cuda_plugin.so", true},
                     {"xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so", false}};

/* A zero goes before each folder, which sets them apart from whatever Python prints as it starts. It imports only what
 * Python has loaded by then, so no file in the working folder can stand in. */
static const char question[] =
    "import os, sys; sys.stdout.buffer.write(b''.join(b'\\0' + os.fsencode(p) for p in sys.path) + b'\\0')";

static int start(const char *python, int output, pid_t *process) {
    posix_spawn_file_actions_t actions;
    int error = posix_spawn_file_actions_init(&actions);
    if (error) return error;
    error = posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
    if (!error) error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error) error = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    if (!error)
        error = posix_spawnp(process, python, &actions, NULL,
                             (char *const *)(const char *[]){python, "-c", question, NULL}, environ);
    posix_spawn_file_actions_destroy(&actions);
    return error;
}

/* Gives 0 or an errno. */
static int ask(const char *python, Text *answer) {
    int ends[2];
    if (pipe2(ends, O_CLOEXEC)) return errno;
    pid_t process;
    int error = start(python, ends[1], &process);
    close(ends[1]);
    char block[4096];
    for (ssize_t count; !error && !answer->failed && answer->length < MAX_ANSWER_BYTES &&
                        (count = TEMP_FAILURE_RETRY(read(ends[0], block, sizeof block))) > 0;)
        text_add_bytes(answer, block, (size_t)count);
    close(ends[0]);
    if (!error) (void)TEMP_FAILURE_RETRY(waitpid(process, NULL, 0));
    return error;
}

/* Python lists the working folder as a relative one, and no library is taken from there. */
static bool search(const Text *answer, bool needs_gpu, PluginPath *found) {
    const char *text = text_string(answer), *end = text + answer->length;
    for (int i = 0; i < COUNT_OF(known_plugins) && (known_plugins[i].is_for_gpu || !needs_gpu); i++)
        for (const char *folder = text + strlen(text); folder < end; folder += strlen(folder))
            if (*++folder == '/' && plugin_path_set(found, "%s/%s", folder, known_plugins[i].path)) return true;
    return false;
}

bool python_find_plugin(bool needs_gpu, PluginPath *found) {
    const char *environment = getenv("VIRTUAL_ENV");
    PluginPath python;
    if (!environment || !*environment || !plugin_path_set(&python, "%s/bin/python", environment))
        python = (PluginPath){"python3"};
    Text answer = {0};
    int error = ask(python.text, &answer);
    bool is_found = text_ok(&answer) && search(&answer, needs_gpu, found);
    Phrase why = error ? phrase_of("%.120s cannot be started: %s", python.text, strerror_l(error, text_locale()))
                       : phrase_of("%.120s has none installed", python.text);
    if (!is_found && !answer.failed)
        failure_record(TN_ERROR_DEVICE,
                       "xla: there is no PJRT plugin %s, and %s; %s, or set TENON_PJRT_PLUGIN to the path of one",
                       needs_gpu ? "for a GPU" : "to load", why.text,
                       needs_gpu ? "run `pip install \"jax[cuda13]\"` in the active Python environment"
                                 : "run `make xla` in Tenon's source folder");
    text_free(&answer);
    return is_found;
}
