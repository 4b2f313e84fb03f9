/* Notes that users set, which scopes own. */
#ifndef TENON_TRACE_NOTE_SCOPE_H
#define TENON_TRACE_NOTE_SCOPE_H

#include "ir/note.h"

/* Makes a copy of `fields` the thread's note. When the innermost scope closes, the one before comes back. */
bool note_set_in_scope(const Note *fields);

#endif
