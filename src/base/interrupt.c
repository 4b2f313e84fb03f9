#include "base/interrupt.h"

#include <stdatomic.h>
#include <tenon/control.h>

#include "base/error.h"

static tn_interrupt_check *_Atomic current_check;

void tn_set_interrupt_check(tn_interrupt_check *check) { current_check = check; }

bool interrupt_is_possible(void) { return current_check != NULL; }

bool interrupt_poll(void) {
    tn_interrupt_check *check = current_check;
    return !check || !check() || fail(TN_ERROR_USER, "a loop was interrupted");
}
