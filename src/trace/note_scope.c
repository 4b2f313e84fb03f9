#include "trace/note_scope.h"

#include <tenon/builder.h>

#include "trace/bind.h"

/* No user gets a handle to one, so they end on their own thread, the newest first. */
typedef struct {
    Object object;
    const Note *note, *before;
} NoteSetting;

static void end_setting(Object *object) {
    NoteSetting *setting = (NoteSetting *)object;
    /* A builder that has closed since has already put an older note back. */
    if (note_current() == setting->note) note_switch(setting->before);
    release(setting->note);
    memory_free(setting);
}

bool note_set_in_scope(const Note *fields) {
    bool blank = note_same_placement(fields, NULL) && !fields->pinned_device && !*note_phrase(fields).text;
    const Note *note = blank ? NULL : note_new(fields);
    NoteSetting *setting = note || blank ? object_new(sizeof *setting, OBJECT_OTHER, end_setting) : NULL;
    if (!setting) {
        release(note);
        return false;
    }
    setting->note = note;
    setting->before = note_switch(note);
    return value_object(value_take(setting)) != NULL;
}

tn_status tn_set_op_metadata(const tn_op_metadata *metadata) {
    tn_op_metadata given;
    if (!options_read("tn_set_op_metadata", &given, sizeof given, metadata)) return status_of(false);
    const Note *now = note_current();
    Note fields = now ? *now : (Note){0};
    fields.op_name = given.op_name;
    fields.op_type = given.op_type;
    fields.source_file = given.source_file;
    fields.source_line = given.source_line;
    return status_of(note_set_in_scope(&fields));
}
