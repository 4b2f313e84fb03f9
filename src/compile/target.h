/* What a program is compiled for. */
#ifndef TENON_COMPILE_TARGET_H
#define TENON_COMPILE_TARGET_H

#include "value/group.h"

typedef struct {
    int threads, vector_bytes;
    const int *donors;     /* by result: the parameter whose memory it is given, or -1. May be NULL. */
    const Group *captures; /* the last parameters, if they are the same in every call; else NULL */
    bool polls;            /* whether loops can be interrupted */
    bool is_host; /* it runs in this process, so it may use all of this CPU, and constants in a form of its own */
} Target;

#endif
