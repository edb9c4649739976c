#include "base/util/undo_log.h"

size_t undo_log_begin(struct undo_log *undo_log)
{
    undo_log->depth++;
    return undo_log->entries.count;
}

void undo_log_rollback(struct undo_log *undo_log, size_t mark)
{
    while (undo_log->entries.count > mark) {
        struct undo_log_entry entry = undo_log->entries.at[--undo_log->entries.count];
        undo_log->saved.count -= entry.size;
        if (entry.undo)
            entry.undo(entry.address, entry.subject);
        else
            memcpy(entry.address, undo_log->saved.at + undo_log->saved.count, entry.size);
    }
    undo_log->depth--;
}

void undo_log_commit(struct undo_log *undo_log)
{
    undo_log->depth--;
}

static void release(void *memory, const void *unused)
{
    (void)unused;
    free(memory);
}

void undo_log_free(struct undo_log *undo_log)
{
    EACH_IN (i, &undo_log->entries)
        if (undo_log->entries.at[i].undo == release)
            free(undo_log->entries.at[i].address);
    vec_free(&undo_log->entries);
    vec_free(&undo_log->saved);
}

void undo_log_save(struct undo_log *undo_log, void *address, size_t size)
{
    must_push(&undo_log->entries, (struct undo_log_entry){NULL, address, NULL, size});
    text_append(&undo_log->saved, address, size);
}

void undo_log_add_action(struct undo_log *undo_log, undo_log_action *undo, void *context,
                         const void *subject)
{
    if (undo_log->depth)
        must_push(&undo_log->entries, (struct undo_log_entry){undo, context, subject});
}

void *undo_log_copy(struct undo_log *undo_log, const void *original, size_t size)
{
    void *copy = memcpy(must(malloc(size)), original, size);
    must_push(&undo_log->entries, (struct undo_log_entry){release, copy});
    return copy;
}
