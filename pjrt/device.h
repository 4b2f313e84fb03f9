/* The one device, which is all of the cores, and its memories. */
#ifndef TENON_PJRT_DEVICE_H
#define TENON_PJRT_DEVICE_H

/* All are the host's memory. They differ in name alone, so that programs which move arrays between them still run. */
typedef struct {
    const char *kind;
    int id;
} Memory;

/* The default memory for NULL, and NULL for an unknown kind. */
const Memory *memory_of_kind(const char *kind);

#endif
