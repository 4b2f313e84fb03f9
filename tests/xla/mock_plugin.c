/* The plugin for the CPU, made to behave as a newer one for a GPU does: it calls its platform "cuda", refuses an option
 * that it does not know, and wants larger structs than the header's. mock_device.c has its buffers and runs. */
#include "xla/mock_device.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

MockPlugin mock_plugin;
const PJRT_Api *GetPjrtApi(void);

const PJRT_Api *mock_real;
static PJRT_LoadedExecutable *latest; /* kept while it may be given again */
static int latest_users;
static _Thread_local char refusal[100];
#define REFUSAL ((PJRT_Error *)refusal)

PJRT_Error *mock_error(const char *problem, const char *name) {
    snprintf(refusal, sizeof refusal, "%s: %s", problem, name);
    return REFUSAL;
}

static void destroy_error(PJRT_Error_Destroy_Args *args) {
    if (args->error != REFUSAL) mock_real->PJRT_Error_Destroy(args);
}

static void error_message(PJRT_Error_Message_Args *args) {
    args->message = refusal;
    args->message_size = strlen(refusal);
    if (args->error != REFUSAL) mock_real->PJRT_Error_Message(args);
}

static PJRT_Error *error_code(PJRT_Error_GetCode_Args *args) {
    args->code =
        strstr(refusal, "Out of memory") ? PJRT_Error_Code_RESOURCE_EXHAUSTED : PJRT_Error_Code_INVALID_ARGUMENT;
    return args->error == REFUSAL ? NULL : mock_real->PJRT_Error_GetCode(args);
}

static void print_option(FILE *stream, const PJRT_NamedValue *option) {
    fprintf(stream, "%s=", option->name);
    switch (option->type) {
    case PJRT_NamedValue_kString: fprintf(stream, "'%.*s' ", (int)option->value_size, option->string_value); break;
    case PJRT_NamedValue_kInt64: fprintf(stream, "%" PRId64 " ", option->int64_value); break;
    case PJRT_NamedValue_kFloat: fprintf(stream, "%.2f ", option->float_value); break;
    case PJRT_NamedValue_kBool: fputs(option->bool_value ? "true " : "false ", stream); break;
    default:
        for (size_t i = 0; i < option->value_size; i++) fprintf(stream, "%" PRId64 ",", option->int64_array_value[i]);
        fputs(" ", stream);
    }
}

static PJRT_Error *create_client(PJRT_Client_Create_Args *args) {
    if (args->struct_size < sizeof *args + 32) return mock_error("Unexpected size", "PJRT_Client_Create_Args");
    for (size_t i = 0; i < args->num_options; i++)
        if (strncmp(args->create_options[i].name, "cpu_", 4) == 0)
            return mock_error("Unexpected option name", args->create_options[i].name);
    FILE *stream = fmemopen(mock_plugin.options, sizeof mock_plugin.options, "w");
    for (size_t i = 0; i < args->num_options; i++) print_option(stream, &args->create_options[i]);
    fclose(stream);
    if (!strstr(mock_plugin.options, "preallocate="))
        return mock_error("Most of the memory would be taken", "preallocate");
    cpu_set_t cores;
    if (sched_getaffinity(0, sizeof cores, &cores) == 0) mock_plugin.core_count = CPU_COUNT(&cores);
    args->num_options = 0;
    return mock_real->PJRT_Client_Create(args);
}

static PJRT_Error *platform_name(PJRT_Client_PlatformName_Args *args) {
    args->platform_name = "cuda and what follows it in memory";
    args->platform_name_size = strlen("cuda");
    return NULL;
}

/* Most machines have one GPU. */
static PJRT_Error *list_devices(PJRT_Client_AddressableDevices_Args *args) {
    PJRT_Error *error = mock_real->PJRT_Client_AddressableDevices(args);
    if (getenv("TENON_TEST_ONE_DEVICE")) args->num_addressable_devices = 1;
    return error;
}

/* The flag's value is the last field of the options, and in the tests is under /tmp. */
static void note_cuda_folder(const PJRT_Client_Compile_Args *args) {
    const char *end = args->compile_options + args->compile_options_size;
    const char *flag =
        memmem(args->compile_options, args->compile_options_size, "cuda_data_dir", strlen("cuda_data_dir"));
    const char *path = flag ? memmem(flag, (size_t)(end - flag), "/tmp", strlen("/tmp")) : NULL;
    snprintf(mock_plugin.cuda_folder, sizeof mock_plugin.cuda_folder, "%.*s", path ? (int)(end - path) : 0,
             path ? path : "");
}

static PJRT_Error *compile(PJRT_Client_Compile_Args *args) {
    note_cuda_folder(args);
    args->executable = latest;
    PJRT_Error *error = mock_plugin.skips_compiles ? NULL : mock_real->PJRT_Client_Compile(args);
    if (args->executable != latest) {
        if (latest && !latest_users) mock_device_retire(latest);
        latest_users = 0;
    }
    latest = args->executable;
    latest_users++;
    mock_plugin.compiles++;
    mock_plugin.live_executables++;
    return error;
}

static PJRT_Error *destroy_executable(PJRT_LoadedExecutable_Destroy_Args *args) {
    mock_plugin.live_executables--;
    if (args->executable == latest) latest_users--;
    else mock_device_retire(args->executable);
    return NULL;
}

const PJRT_Api *GetPjrtApi(void) {
    static PJRT_Api api;
    mock_real = ((const PJRT_Api *(*)(void))dlsym(dlopen(REAL_PLUGIN, RTLD_NOW), "GetPjrtApi"))();
    api = *mock_real;
    if (mock_plugin.minor_version) api.pjrt_api_version.minor_version = mock_plugin.minor_version;
    api.PJRT_Error_Destroy = destroy_error;
    api.PJRT_Error_Message = error_message;
    api.PJRT_Error_GetCode = error_code;
    api.PJRT_Client_Create = create_client;
    api.PJRT_Client_PlatformName = mock_plugin.lacks_names ? NULL : platform_name;
    api.PJRT_Client_AddressableDevices = list_devices;
    api.PJRT_Client_Compile = compile;
    api.PJRT_LoadedExecutable_Destroy = destroy_executable;
    mock_device_install(&api);
    return &api;
}
