/* A compiled program, with what the host's calling convention adds to the library's: tokens and memories. */
#ifndef TENON_PJRT_EXECUTABLE_H
#define TENON_PJRT_EXECUTABLE_H

#include <stdatomic.h>
#include <tenon/jit.h>

#include "device.h"

typedef enum { PARAMETER_PLAIN, PARAMETER_DONATED, PARAMETER_TOKEN } ParameterKind;

/* It is both of PJRT's kinds, the loaded and the plain. */
typedef struct {
    atomic_int references;
    atomic_bool is_deleted;
    tn_executable compiled; /* kept */
    tn_function function;   /* the same, kept */
    char *module;           /* as it was given, to stand for the executable when that is serialised */
    size_t module_size;

    size_t parameter_count, output_count; /* tokens too */
    ParameterKind *parameters;
    /* By output */
    int *types;
    size_t *ranks, *kind_sizes;
    const Memory **memories;
    const char **kinds;
    int64_t *dims; /* of all outputs in a row */
} Executable;

#endif
