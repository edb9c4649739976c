#include "base/util/trail.h"

size_t trail_begin(struct trail *trail)
{
    trail->depth++;
    return trail->entries.count;
}

void trail_undo(struct trail *trail, size_t mark)
{
    while (trail->entries.count > mark) {
        struct trail_entry entry = trail->entries.at[--trail->entries.count];
        trail->saved.count -= entry.size;
        if (entry.undo)
            entry.undo(entry.address, entry.subject);
        else
            memcpy(entry.address, trail->saved.at + trail->saved.count, entry.size);
    }
    trail->depth--;
}

void trail_end(struct trail *trail)
{
    trail->depth--;
}

static void release(void *memory, const void *unused)
{
    (void)unused;
    free(memory);
}

void trail_free(struct trail *trail)
{
    EACH_IN (i, &trail->entries)
        if (trail->entries.at[i].undo == release)
            free(trail->entries.at[i].address);
    vec_free(&trail->entries);
    vec_free(&trail->saved);
}

void trail_save(struct trail *trail, void *address, size_t size)
{
    must_push(&trail->entries, (struct trail_entry){NULL, address, NULL, size});
    text_append(&trail->saved, address, size);
}

void trail_on_undo(struct trail *trail, trail_action *undo, void *context, const void *subject)
{
    if (trail->depth)
        must_push(&trail->entries, (struct trail_entry){undo, context, subject});
}

void *trail_copy(struct trail *trail, const void *original, size_t size)
{
    void *copy = memcpy(must(malloc(size)), original, size);
    must_push(&trail->entries, (struct trail_entry){release, copy});
    return copy;
}
