/* Starting the library's own threads. */
#ifndef TENON_BASE_THREAD_H
#define TENON_BASE_THREAD_H

/* Starts a detached thread that leaves signals to the program's own, except for faults, which only the thread that
 * caused them can take. Returns 0, or the system's error number. */
int thread_start(const char *name, void *(*run)(void *argument), void *argument);

#endif
