#include "ir/note.h"

#include <stdio.h>
#include <string.h>

#include "ir/shape.h"

typedef struct {
    Note note;
    Arena arena;
} OwnedNote;

static void destroy(Object *object) {
    arena_free(&((OwnedNote *)object)->arena);
    memory_free(object);
}

static bool own_text(Arena *arena, const char **text) { return !*text || (*text = arena_copy_text(arena, *text)); }

int sharding_tile_count(const Sharding *sharding) {
    int count = 1;
    for (int axis = 0; axis < sharding->rank; axis++) count *= sharding->tiles[axis];
    return count;
}

Note *note_new(const Note *fields) {
    OwnedNote *owned = NEW(OwnedNote);
    if (!owned) return NULL;
    Note *note = &owned->note;
    *note = *fields;
    note->object = (Object){1, OBJECT_OTHER, destroy};
    if (own_text(&owned->arena, &note->op_name) && own_text(&owned->arena, &note->op_type) &&
        own_text(&owned->arena, &note->source_file))
        return note;
    release(note);
    return NULL;
}

Note *note_without_sharding(const Note *note) {
    Note fields = *note;
    fields.sharding = (Sharding){0};
    return note_new(&fields);
}

bool note_same_placement(const Note *a, const Note *b) {
    static const Note blank;
    if (!a) a = &blank;
    if (!b) b = &blank;
    return a == b || memcmp(&a->sharding, &b->sharding, sizeof a->sharding) == 0;
}

Phrase note_phrase(const Note *note) {
    Phrase phrase = {""};
    if (!note) return phrase;
    size_t length = 0;
    if (note->op_type) length += (size_t)snprintf(phrase.text, sizeof phrase.text, "%.30s ", note->op_type);
    if (note->op_name)
        length += (size_t)snprintf(phrase.text + length, sizeof phrase.text - length, "\"%.70s\" ", note->op_name);
    if (note->source_file)
        length += (size_t)snprintf(phrase.text + length, sizeof phrase.text - length, "at %.70s:%d ", note->source_file,
                                   note->source_line);
    if (length) phrase.text[length - 1] = '\0';
    for (char *byte = phrase.text; *byte; byte++)
        if ((unsigned char)*byte < ' ') *byte = ' ';
    return phrase;
}
