/* tenon devices: lists the devices. */
#include "command.h"

static ExitCode list_devices(const Invocation *invocation) {
    (void)invocation;
    int count = tn_device_count();
    if (count < 0) return report(TN_ERROR_DEVICE);
    for (int i = 0; i < count; i++) {
        tn_device_info info = {.size = sizeof info};
        ExitCode code = report(tn_device_info_of(i, &info));
        if (code) return code;
        printf("%-8s", info.name);
        if (info.threads) printf("%d %s, ", info.threads, info.threads == 1 ? "thread" : "threads");
        put_printable(stdout, info.description);
        putchar('\n');
    }
    return EXIT_OK;
}

const Command devices_command = {
    .name = "devices",
    .summary = "List the devices that operations can run on",
    .operand_names = "",
    .run = list_devices,
};
