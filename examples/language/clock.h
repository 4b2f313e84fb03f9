/* Seconds on a clock that never jumps. */
#ifndef LANGUAGE_CLOCK_H
#define LANGUAGE_CLOCK_H

#include <time.h>

static inline double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

#endif
