/* An undo log for a dialect's own records, to go with the engine's transactions. All zeros is an
 * empty one. While none is begun it records nothing. */
#ifndef BASE_UTIL_UNDO_LOG_H
#define BASE_UTIL_UNDO_LOG_H

#include "base/util/text.h"

typedef void undo_log_action(void *context, const void *subject);

struct undo_log_entry {
    undo_log_action *undo; /* NULL to put back the last `size` bytes that were saved */
    void *address;
    const void *subject;
    size_t size;
};

struct undo_log {
    VEC(struct undo_log_entry) entries;
    struct text saved;
    size_t depth;
};

/* Returns the mark to undo to. They nest. */
size_t undo_log_begin(struct undo_log *undo_log);
void undo_log_rollback(struct undo_log *undo_log, size_t mark);
/* Keeps the changes, which an outer one can still undo. */
void undo_log_commit(struct undo_log *undo_log);
void undo_log_free(struct undo_log *undo_log);

void undo_log_save(struct undo_log *undo_log, void *address, size_t size);
/* Call before changing `place`, which must not move or end before the undo. */
#define UNDO_SAVE(undo_log, place)                                                                 \
    ((undo_log)->depth ? undo_log_save(undo_log, (void *)&(place), sizeof(__typeof__(place)))      \
                       : (void)0)
void undo_log_add_action(struct undo_log *undo_log, undo_log_action *undo, void *context,
                         const void *subject);
/* A copy that lasts until it is undone, or the trail is freed. */
void *undo_log_copy(struct undo_log *undo_log, const void *original, size_t size);

#endif
