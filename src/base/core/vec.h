/* VEC(type) is an array that grows. A zeroed one is empty. A macro that allocates returns false if
 * memory runs out, and then changes nothing. The macros also work on any struct with these three
 * members. */
#ifndef BASE_CORE_VEC_H
#define BASE_CORE_VEC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdlib.h>

#define VEC(type)                                                                                  \
    struct {                                                                                       \
        type *at;                                                                                  \
        size_t count, capacity;                                                                    \
    }

#define vec_reserve(v, want)                                                                       \
    ((v)->capacity >= (want) || vec_grow(&(v)->at, &(v)->capacity, (want), sizeof *(v)->at))
/* Appends an item, for which capacity must have been reserved. */
#define vec_put(v, ...) ((v)->at[(v)->count] = (__VA_ARGS__), (void)(v)->count++)
#define vec_push(v, ...) (vec_reserve(v, (v)->count + 1) && (vec_put(v, __VA_ARGS__), true))
#define vec_sort(v, compare)                                                                       \
    ((v)->count > 1 ? qsort((v)->at, (v)->count, sizeof *(v)->at, compare) : (void)0)
#define vec_free(v) (free((void *)(v)->at), (v)->at = NULL, (void)((v)->count = (v)->capacity = 0))

#define EACH_IN(i, v) for (size_t i = 0; (i) < (v)->count; (i)++)

/* Loops over an array by pointer. An empty array may be NULL, to which C forbids adding even 0. */
#define EACH_OF(type, p, array, count)                                                             \
    for (__typeof__(type) *(p) = (array); (p) && (p) < (array) + (count); (p)++)

/* Returns -1, 0 or 1, for comparison functions. */
#define ORDER(a, b) (((a) > (b)) - ((a) < (b)))

static inline int doubles_ascending(const void *a, const void *b)
{
    return ORDER(*(const double *)a, *(const double *)b);
}

bool vec_grow(void *array_address, size_t *capacity, size_t want, size_t item_size);

/* Extends the array at `array_address` from `count` items to `new_count`, the new ones zeroed. */
bool array_extend(void *array_address, size_t count, size_t new_count, size_t item_size);

/* Asks for huge pages for an array from malloc(), if it is large. Without them, random access to
 * the array waits on page tables. */
void array_advise(void *array, size_t bytes);

#endif
