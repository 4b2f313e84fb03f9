#include "python.h"

#include <sys/syscall.h>
#include <tenon/control.h>
#include <tenon/effects.h>
#include <time.h>
#include <unistd.h>

/* From Python's stable ABI. They are weak, so that one library serves every Python, and hosts that are not Python. */
typedef struct PyObject PyObject;
#define FROM_PYTHON extern __attribute__((weak, visibility("default")))
FROM_PYTHON int PyGILState_Ensure(void);
FROM_PYTHON void PyGILState_Release(int state);
FROM_PYTHON int PyErr_CheckSignals(void);
FROM_PYTHON void PyErr_Clear(void);
FROM_PYTHON void PyErr_Fetch(PyObject **type, PyObject **value, PyObject **traceback);
FROM_PYTHON void PyErr_Restore(PyObject *type, PyObject *value, PyObject *traceback);
FROM_PYTHON int Py_AddPendingCall(int (*function)(void *data), void *data);
FROM_PYTHON PyObject *PyObject_CallFunction(PyObject *callable, const char *format, ...);
FROM_PYTHON char *PyBytes_AsString(PyObject *bytes);
FROM_PYTHON void Py_IncRef(PyObject *object);
FROM_PYTHON void Py_DecRef(PyObject *object);

/* Taking the GIL can mean a wait of 5 ms, if another thread is busy. */
enum { MILLISECONDS_BETWEEN_CHECKS = 100 };

static PyObject *dispatcher;
static _Thread_local Error *callback_error;
/* Only the main thread handles signals and makes pending calls, so only it ever has an exception here. */
static _Thread_local struct { PyObject *type, *value, *traceback; } exception;

static bool is_main_thread(void) { return syscall(SYS_gettid) == getpid(); }

static void keep_exception(void) { PyErr_Fetch(&exception.type, &exception.value, &exception.traceback); }

static int raise_exception(void *data) {
    (void)data;
    if (!exception.type) return 0;
    PyErr_Restore(exception.type, exception.value, exception.traceback);
    exception.type = NULL;
    return -1;
}

bool python_raise_later(void) { return exception.type && Py_AddPendingCall(raise_exception, NULL) == 0; }

Error *python_take_error(void) {
    Error *error = callback_error;
    callback_error = NULL;
    return error;
}

static bool signal_has_raised(void) {
    static _Thread_local int64_t last_check;
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC_COARSE, &time);
    int64_t now = (int64_t)time.tv_sec * 1000 + time.tv_nsec / 1000000;
    if (now - last_check < MILLISECONDS_BETWEEN_CHECKS) return false;
    last_check = now;
    if (!is_main_thread()) return false;
    int state = PyGILState_Ensure();
    bool has_raised = PyErr_CheckSignals() != 0;
    if (has_raised) keep_exception();
    PyGILState_Release(state);
    return has_raised;
}

/* The message of a failure goes around the library, which would cut a long traceback short. */
static const char *call_back(int input_count, const tn_buffer *inputs, int output_count, const tn_buffer *outputs,
                             void *data) {
    (void)data;
    int state = PyGILState_Ensure();
    PyObject *report = PyObject_CallFunction(dispatcher, "iKiK", input_count, (unsigned long long)(uintptr_t)inputs,
                                             output_count, (unsigned long long)(uintptr_t)outputs);
    const char *message = report ? PyBytes_AsString(report) : NULL;
    bool failed = !message || *message;
    if (message && failed) callback_error = error_new(CODE_INTERNAL, "a Python callback failed: %s", message);
    else if (failed && is_main_thread()) keep_exception();
    else if (failed) PyErr_Clear();
    Py_DecRef(report);
    PyGILState_Release(state);
    return failed ? "a Python callback was interrupted" : NULL;
}

/* For jax_plugins.tenon, which calls it with the GIL. `dispatch` takes the counts and the addresses of a callback's
 * inputs and outputs, and gives the text of its failure as bytes, empty for none. */
TN_API tn_status tenon_attach_python(PyObject *dispatch, const char *target);
tn_status tenon_attach_python(PyObject *dispatch, const char *target) {
    Py_IncRef(dispatch);
    dispatcher = dispatch;
    tn_set_interrupt_check(signal_has_raised);
    return tn_register_custom_call(target, call_back, NULL);
}
