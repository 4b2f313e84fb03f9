/* Events. All work is done before its call returns, so the only thing to wait for is the end of a loan of memory. */
#ifndef TENON_PJRT_EVENT_H
#define TENON_PJRT_EVENT_H

typedef struct Event Event;

/* These two have happened, and cost nothing to give out. */
extern Event event_done, event_interrupted;

/* One that lasts until the host has destroyed it and event_finish has been called. NULL if memory is short. */
Event *event_new(void);
void event_finish(void *pending);

#endif
