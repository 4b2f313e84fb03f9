#include "base/thread.h"

#include <pthread.h>
#include <signal.h>

int thread_start(const char *name, void *(*run)(void *argument), void *argument) {
    sigset_t blocked, previous;
    sigfillset(&blocked);
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};
    for (size_t index = 0; index < sizeof faults / sizeof *faults; index++) sigdelset(&blocked, faults[index]);
    pthread_sigmask(SIG_SETMASK, &blocked, &previous);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, argument);
    pthread_sigmask(SIG_SETMASK, &previous, NULL);
    if (error) return error;
    pthread_setname_np(thread, name);
    pthread_detach(thread);
    return 0;
}
