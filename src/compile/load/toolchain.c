#include "compile/load/toolchain.h"

#include <errno.h>
#include <fcntl.h>
#include <spawn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/cpu.h"

enum { MAX_JOBS = 16, MAX_ARGUMENTS = 64, BYTES_PER_JOB = 4000 };

/* The code is already vectorised and its invariants hoisted, so -O1 does as well as -O2 in half the time. */
static const char *const flags[] = {
    "-std=gnu11", "-O1", "-fPIC", "-pipe", "-w", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing",
    "-fno-stack-protector", "-fno-asynchronous-unwind-tables", "-fno-tree-vectorize",
#ifdef __x86_64__
    /* Without this gcc writes no vzeroupper, and the SSE code that follows a kernel stalls. */
    "-fexpensive-optimizations",
#endif
    NULL};
/* These follow the code. The C library is left out, as every process has it; libgcc divides complex numbers. */
static const char *const link_flags[] = {"-shared", "-nostdlib", "-lm", "-lgcc", NULL};

static bool is_program(const char *path, struct stat *status) {
    return stat(path, status) == 0 && S_ISREG(status->st_mode) && access(path, X_OK) == 0;
}

static bool locate(Toolchain *toolchain, const char *name, struct stat *status) {
    size_t room = sizeof toolchain->path;
    if (strchr(name, '/'))
        return (size_t)snprintf(toolchain->path, room, "%s", name) < room && is_program(toolchain->path, status);
    const char *folders = getenv("PATH");
    for (folders = folders ? folders : "/usr/bin:/bin"; *folders; folders += *folders == ':') {
        int length = (int)strcspn(folders, ":");
        if (length && (size_t)snprintf(toolchain->path, room, "%.*s/%s", length, folders, name) < room &&
            is_program(toolchain->path, status))
            return true;
        folders += length;
    }
    return false;
}

static uint64_t hash_words(uint64_t hash, const char *const *words) {
    for (; *words; words++) hash = hash_bytes(hash, *words, strlen(*words) + 1);
    return hash;
}

static const char *chosen_name(const char *name) {
    if (!name) name = secure_getenv("TENON_CC");
    return name && *name ? name : NULL;
}

static bool locate_any(Toolchain *toolchain, const char *name, struct stat *status) {
    if (name) return locate(toolchain, name, status);
    return locate(toolchain, "cc", status) || locate(toolchain, "gcc", status) || locate(toolchain, "clang", status);
}

bool toolchain_exists(const char *name) { return locate_any(&(Toolchain){0}, chosen_name(name), &(struct stat){0}); }

bool toolchain_find(Toolchain *toolchain, const char *name) {
    struct stat status;
    name = chosen_name(name);
    if (!locate_any(toolchain, name, &status))
        return fail(TN_ERROR_COMPILER,
                    "the native back end needs a C compiler, and cannot find %s; install one, name it in TENON_CC, or "
                    "use the interpreter back end",
                    name ? name : "cc, gcc or clang on PATH");
    uint64_t hash = hash_words(hash_words(hash_words(0, flags), link_flags), isa_info(cpu_isa())->compiler_flags);
    hash = hash_words(hash, (const char *[]){toolchain->path, NULL});
    toolchain->identity = hash_int(hash_int(hash, status.st_size), status.st_mtime);
    return true;
}

typedef struct {
    const char *at[MAX_ARGUMENTS];
    int count;
} Command;

static void add_words(Command *command, const char *const *words) {
    while (*words) command->at[command->count++] = *words++;
}

static Command compile_command(const Toolchain *toolchain, const char *output) {
    Command command = {{toolchain->path, "-o", output}, 3};
    add_words(&command, flags);
    add_words(&command, isa_info(cpu_isa())->compiler_flags);
    return command;
}

typedef struct {
    char source[PATH_MAX], object[PATH_MAX];
    pid_t process;
} Job;

typedef struct {
    const Toolchain *toolchain;
    char log[PATH_MAX];
    int job_count;
    Job jobs[MAX_JOBS];
} Workshop;

static bool start(const Workshop *workshop, const Command *command, pid_t *process) {
    posix_spawn_file_actions_t actions;
    if (posix_spawn_file_actions_init(&actions)) return fail_memory();
    int error = posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!error)
        error = posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, workshop->log, O_WRONLY | O_CREAT | O_APPEND,
                                                 0600);
    if (!error) error = posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
    if (!error) error = posix_spawn(process, command->at[0], &actions, NULL, (char *const *)command->at, environ);
    posix_spawn_file_actions_destroy(&actions);
    return !error || fail(TN_ERROR_COMPILER, "cannot start the C compiler %s: %s", command->at[0], strerror(error));
}

/* A program that ignores SIGCHLD gets no exit status, so the output's presence decides. */
static bool finish(const Workshop *workshop, pid_t process, const char *output) {
    int status = 0;
    while (waitpid(process, &status, 0) < 0 && errno == EINTR) continue;
    if (status == 0 && access(output, R_OK) == 0) return true;
    char said[1000] = "";
    FILE *log = fopen(workshop->log, "re");
    if (log) {
        said[fread(said, 1, sizeof said - 1, log)] = '\0';
        fclose(log);
    }
    return fail(TN_ERROR_COMPILER, "the C compiler %s failed (%s %d): %s", workshop->toolchain->path,
                WIFSIGNALED(status) ? "signal" : "exit status",
                WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status), said);
}

static bool run(const Workshop *workshop, const Command *command, const char *output) {
    pid_t process;
    return start(workshop, command, &process) && finish(workshop, process, output);
}

static bool write_source(const char *path, const Source *source, const int *units, int unit) {
    Text text = {0};
    bool written = source_file(&text, source, units, unit);
    FILE *file = written ? fopen(path, "we") : NULL;
    bool is_whole = file && fwrite(text.bytes, 1, text.length, file) == text.length;
    if (written && (!file || fclose(file) != 0 || !is_whole))
        written = fail(TN_ERROR_IO, "cannot write %s: %s", path, strerror(errno));
    text_free(&text);
    return written;
}

/* Gives each kernel to the job with the least so far. */
static void share_kernels(const Source *source, int job_count, int *units) {
    size_t loads[MAX_JOBS] = {source->main.length};
    for (int i = 0; i < source->kernels.count; i++) {
        units[i] = 0;
        for (int job = 1; job < job_count; job++)
            if (loads[job] < loads[units[i]]) units[i] = job;
        loads[units[i]] += source->kernels.at[i].length;
    }
}

static bool build_in_parallel(Workshop *workshop, const Source *source, int *units, const char *output) {
    share_kernels(source, workshop->job_count, units);
    Command link = {{workshop->toolchain->path, "-o", output}, 3};
    int started = 0;
    for (; started < workshop->job_count; started++) {
        Job *job = &workshop->jobs[started];
        Command compile = compile_command(workshop->toolchain, job->object);
        add_words(&compile, (const char *[]){"-c", job->source, NULL});
        if (!write_source(job->source, source, units, started) || !start(workshop, &compile, &job->process)) break;
        link.at[link.count++] = job->object;
    }
    add_words(&link, link_flags);
    bool compiled = started == workshop->job_count;
    for (int job = 0; job < started; job++)
        compiled &= finish(workshop, workshop->jobs[job].process, workshop->jobs[job].object);
    return compiled && run(workshop, &link, output);
}

static bool build_at_once(const Workshop *workshop, const Source *source, const char *output) {
    Command command = compile_command(workshop->toolchain, output);
    command.at[command.count++] = workshop->jobs[0].source;
    add_words(&command, link_flags);
    return write_source(workshop->jobs[0].source, source, NULL, 0) && run(workshop, &command, output);
}

bool toolchain_build(const Toolchain *toolchain, const Source *source, int jobs, const char *folder,
                     const char *output) {
    Workshop *workshop = NEW(Workshop);
    int *units = workshop ? NEW_ARRAY(int, source->kernels.count) : NULL;
    if (!units) {
        memory_free(workshop);
        return false;
    }
    size_t bytes = source->main.length;
    for (int i = 0; i < source->kernels.count; i++) bytes += source->kernels.at[i].length;
    workshop->toolchain = toolchain;
    workshop->job_count = (int)max_of(
        1, min_of(min_of(jobs, MAX_JOBS), min_of(source->kernels.count, (int64_t)bytes / BYTES_PER_JOB + 1)));
    snprintf(workshop->log, PATH_MAX, "%s/log", folder);
    for (int job = 0; job < workshop->job_count; job++) {
        snprintf(workshop->jobs[job].source, PATH_MAX, "%s/%d.c", folder, job);
        snprintf(workshop->jobs[job].object, PATH_MAX, "%s/%d.o", folder, job);
    }
    bool built = workshop->job_count > 1 ? build_in_parallel(workshop, source, units, output)
                                         : build_at_once(workshop, source, output);
    unlink(workshop->log);
    for (int job = 0; job < workshop->job_count; job++) {
        unlink(workshop->jobs[job].source);
        unlink(workshop->jobs[job].object);
    }
    memory_free(units);
    memory_free(workshop);
    return built;
}
