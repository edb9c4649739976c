/* Implements undo_log.h. */
#include "base/util/undo_log.h"

size_t undo_log_begin(struct undo_log *log)
{
    log->depth++;
    return log->entries.count;
}

void undo_log_rollback(struct undo_log *log, size_t mark)
{
    while (log->entries.count > mark) {
        struct undo_log_entry entry = log->entries.at[--log->entries.count];
        log->saved.count -= entry.size;
        if (entry.undo)
            entry.undo(entry.address, entry.subject);
        else
            memcpy(entry.address, log->saved.at + log->saved.count, entry.size);
    }
    log->depth--;
}

void undo_log_commit(struct undo_log *log)
{
    log->depth--;
}

static void release(void *memory, const void *unused)
{
    (void)unused;
    free(memory);
}

void undo_log_free(struct undo_log *log)
{
    EACH_IN (i, &log->entries)
        if (log->entries.at[i].undo == release)
            free(log->entries.at[i].address);
    vec_free(&log->entries);
    vec_free(&log->saved);
}

void undo_log_save(struct undo_log *log, void *address, size_t size)
{
    must_push(&log->entries, (struct undo_log_entry){NULL, address, NULL, size});
    text_append(&log->saved, address, size);
}

void undo_log_add_action(struct undo_log *log, undo_log_action *undo, void *context,
                         const void *subject)
{
    if (log->depth)
        must_push(&log->entries, (struct undo_log_entry){undo, context, subject});
}

void *undo_log_copy(struct undo_log *log, const void *original, size_t size)
{
    void *copy = memcpy(must(malloc(size)), original, size);
    must_push(&log->entries, (struct undo_log_entry){release, copy});
    return copy;
}
