/* Errors for the host, which destroys each one that it is given. */
#ifndef TENON_PJRT_ERROR_H
#define TENON_PJRT_ERROR_H

#include <tenon/base.h>

#include "abi.h"

typedef enum {
    CODE_CANCELLED = 1,
    CODE_INVALID_ARGUMENT = 3,
    CODE_RESOURCE_EXHAUSTED = 8,
    CODE_UNIMPLEMENTED = 12,
    CODE_INTERNAL = 13
} Code;

/* None of these is ever NULL. */
__attribute__((format(printf, 2, 3), returns_nonnull)) Error *error_new(Code code, const char *format, ...);
__attribute__((returns_nonnull)) Error *error_out_of_memory(void);
/* For a buffer that an interrupted call did not fill. */
__attribute__((returns_nonnull)) Error *error_interrupted(void);

/* The failure for which the library has just given that status, or NULL for TN_OK. */
Error *error_from_tenon(tn_status status);

#endif
