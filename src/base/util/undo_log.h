/* An undo log rolls back changes to a frontend's own records, as the engine's transactions do for
 * the cluster. A zeroed log is empty. It records nothing until undo_log_begin() is called. */
#ifndef BASE_UTIL_UNDO_LOG_H
#define BASE_UTIL_UNDO_LOG_H

#include "base/util/text.h"

typedef void undo_log_action(void *context, const void *subject);

struct undo_log_entry {
    undo_log_action *undo; /* if NULL, the last `size` saved bytes are restored */
    void *address;
    const void *subject;
    size_t size;
};

struct undo_log {
    VEC(struct undo_log_entry) entries;
    struct text saved;
    size_t depth;
};

/* Starts recording, and returns the mark to roll back to. Calls may nest. */
size_t undo_log_begin(struct undo_log *log);
void undo_log_rollback(struct undo_log *log, size_t mark);
/* Keeps the changes since the last begin. An enclosing rollback can still undo them. */
void undo_log_commit(struct undo_log *log);
void undo_log_free(struct undo_log *log);

void undo_log_save(struct undo_log *log, void *address, size_t size);
/* Saves a variable or member before it is changed. It must not move or be freed before the
 * rollback. */
#define UNDO_SAVE(log, place)                                                                      \
    ((log)->depth ? undo_log_save(log, (void *)&(place), sizeof(__typeof__(place))) : (void)0)
/* Has a rollback call `undo`, for a change that copying bytes cannot undo. */
void undo_log_add_action(struct undo_log *log, undo_log_action *undo, void *context,
                         const void *subject);
/* Returns a copy that is freed by the rollback, or with the log. */
void *undo_log_copy(struct undo_log *log, const void *original, size_t size);

#endif
