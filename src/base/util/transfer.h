/* Moves a result from a worker process to its parent (parallel.h), as a string of bytes.
 *
 * One function describes a result for both directions, by calling these on each of its pointers, in
 * a fixed order. When sending, they read what the pointer points to. When receiving, they make the
 * same value in this process, and set the pointer. */
#ifndef BASE_UTIL_TRANSFER_H
#define BASE_UTIL_TRANSFER_H

#include "base/util/text.h"

/* A zeroed struct is ready to send. */
struct transfer {
    struct text bytes;
    bool is_receiving;
    size_t received;     /* how many of `bytes` have been read */
    struct atoms *atoms; /* where received texts are interned */
    /* The sender sets this if the result points to something that cannot be sent. */
    bool is_refused;
    VEC(void *) sent_arrays;
};

/* Copies bytes as they are. */
void transfer_bytes(struct transfer *t, void *bytes, size_t size);
/* A text may be NULL. It arrives as an atom. */
void transfer_text(struct transfer *t, const char **text);
void transfer_texts(struct transfer *t, LIST(char) *texts);

/* Moves a vector whose `count` has already arrived, with the struct that holds it. The sender's
 * copy is freed by transfer_free(). Go on to transfer the pointers in its items. */
#define transfer_vec(t, v)                                                                         \
    ((v)->at = transfer_array(t, (void *)(v)->at, (v)->count * sizeof *(v)->at),                   \
     (void)((v)->capacity = (v)->count))
void *transfer_array(struct transfer *t, void *array, size_t size);

void transfer_free(struct transfer *t);

#endif
