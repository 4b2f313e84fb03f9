/* The failure that a thread last met. A function that fails records it here and returns false or NULL. */
#ifndef TENON_BASE_ERROR_H
#define TENON_BASE_ERROR_H

#include <tenon/error.h>

#define PRINTF_LIKE(format_at) __attribute__((format(printf, (format_at), (format_at) + 1)))

enum { FAILURE_MESSAGE_BYTES = 2048, FAILURE_FRAMES = 32 };

typedef struct {
    tn_status status;
    int frame_count;
    void *frames[FAILURE_FRAMES];
    char message[FAILURE_MESSAGE_BYTES];
} Failure;

PRINTF_LIKE(2) void failure_record(tn_status status, const char *format, ...);

static inline bool failure_result(void) { return false; }
/* Records a failure and is false. A message reads "operation: what is wrong; what to do". */
#define fail(...) (failure_record(__VA_ARGS__), failure_result())
#define fail_argument(...) fail(TN_ERROR_ARGUMENT, __VA_ARGS__)
#define fail_memory() fail(TN_ERROR_MEMORY, "out of memory")

/* Puts "context: " before the recorded message. */
PRINTF_LIKE(1) void failure_prefix(const char *format, ...);

const Failure *failure_last(void);
void failure_restore(const Failure *failure);

/* Whether this thread's failures abort, whatever the process's setting. Returns what it was. */
bool failure_set_fatal(bool fatal);

/* Copies a caller's options struct, which starts with its size and may be NULL, over the zeroed `full`. */
bool options_read(const char *operation, void *full, size_t full_size, const void *given);
/* Fills a caller's report struct, which starts with its size, from `full`. */
bool report_write(const char *operation, void *given, const void *full, size_t full_size);

static inline tn_status status_of(bool succeeded) { return succeeded ? TN_OK : failure_last()->status; }

#endif
