/* An undo log for a dialect's own records, to go with the engine's transactions. All zeros is an
 * empty one. While none is begun it records nothing. */
#ifndef BASE_UTIL_TRAIL_H
#define BASE_UTIL_TRAIL_H

#include "base/util/text.h"

typedef void trail_action(void *context, const void *subject);

struct trail_entry {
    trail_action *undo; /* NULL to put back the last `size` bytes that were saved */
    void *address;
    const void *subject;
    size_t size;
};

struct trail {
    VEC(struct trail_entry) entries;
    struct text saved;
    size_t depth;
};

/* Returns the mark to undo to. They nest. */
size_t trail_begin(struct trail *trail);
void trail_undo(struct trail *trail, size_t mark);
/* Keeps the changes, which an outer one can still undo. */
void trail_end(struct trail *trail);
void trail_free(struct trail *trail);

void trail_save(struct trail *trail, void *address, size_t size);
/* Call before changing `place`, which must not move or end before the undo. */
#define TRAIL(trail, place)                                                                        \
    ((trail)->depth ? trail_save(trail, (void *)&(place), sizeof(__typeof__(place))) : (void)0)
void trail_on_undo(struct trail *trail, trail_action *undo, void *context, const void *subject);
/* A copy that lasts until it is undone, or the trail is freed. */
void *trail_copy(struct trail *trail, const void *original, size_t size);

#endif
