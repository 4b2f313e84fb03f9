/* The user's way to stop a loop that is running: see tn_set_interrupt_check. */
#ifndef TENON_BASE_INTERRUPT_H
#define TENON_BASE_INTERRUPT_H

#include <stdbool.h>

bool interrupt_is_possible(void);
/* Whether a loop may go on. If not, the failure is recorded. */
bool interrupt_poll(void);

#endif
