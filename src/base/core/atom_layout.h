/* Declares the layout of a struct that is stored as an atom (see atom.h), and has the compiler
 * check it. The declaration follows the struct, and lists every member under one of three headings:
 *
 *   struct preference {
 *       const struct matcher *matcher;
 *       int64_t weight;
 *   };
 *   ATOM_LAYOUT(struct preference, LINKS(matcher), NUMBERS(weight));
 *
 * LINKS point to other atoms, or are NULL. They come first in the struct, and the garbage collector
 * follows them. POINTERS point to anything else, such as a function. NUMBERS are 8-byte integers or
 * doubles. An array or an inner struct is listed part by part, as in `sizes[0]` or `range.first`.
 *
 * The build fails if a member is not listed, if a pointer is listed as a number, if a link comes
 * after another member, or if the struct has padding, which would make equal values differ.
 *
 * A struct that is not an atom, but keeps atoms alive, is declared with ATOM_HOLDER() instead. Its
 * members may come in any order, and those that are not pointers are listed as VALUES. The build
 * fails if a pointer is left out, or is listed as a value. */
#ifndef BASE_CORE_ATOM_LAYOUT_H
#define BASE_CORE_ATOM_LAYOUT_H

#include <stddef.h>
#include <stdint.h>

struct atoms;

/* Only ATOM_LAYOUT() and atom.c call this. The first `links` words of `value` are atoms or NULL. */
const void *atom_intern(struct atoms *atoms, const void *value, size_t size, size_t links);

/* Only ATOM_HOLDER() calls this. It marks the words of `holder` whose bits are set in `links`. */
void atom_mark_words(const void *holder, uint64_t links);

/* Defines the function that ATOM() and ATOM_OF() call for `type`. */
#define ATOM_LAYOUT(type, ...)                                                                     \
    static inline const type *LAYOUT_FUNCTION(type)(struct atoms * atoms, const type *value)       \
    {                                                                                              \
        typedef type record;                                                                       \
        enum {                                                                                     \
            link_count = __builtin_popcountll(LAYOUT_MASK(LAYOUT_LINKS, __VA_ARGS__))              \
        };                                                                                         \
        _Static_assert(sizeof(record) % 8 == 0 && LAYOUT_IS_WHOLE(__VA_ARGS__), #type              \
                       " has padding, or a member that is not listed under the right heading");    \
        _Static_assert(LAYOUT_MASK(LAYOUT_LINKS, __VA_ARGS__) == LAYOUT_BITS(link_count),          \
                       #type " must have its links first");                                        \
        return atom_intern(atoms, value, sizeof *value, link_count);                               \
    }                                                                                              \
    type

/* For `struct x`, defines mark_x(), which marks the LINKS. Atoms in an inner struct or an array are
 * not covered, and must be marked separately. */
#define ATOM_HOLDER(type, ...)                                                                     \
    static inline void LAYOUT_JOIN(mark_, LAYOUT_WITHOUT_##type)(const void *holder)               \
    {                                                                                              \
        typedef type record;                                                                       \
        _Static_assert(LAYOUT_IS_WHOLE(__VA_ARGS__),                                               \
                       #type " has a member that is not listed under the right heading");          \
        atom_mark_words(holder, LAYOUT_MASK(LAYOUT_LINKS, __VA_ARGS__));                           \
    }                                                                                              \
    type

/* A mask has one bit for each word of the struct. `prefix` turns each heading into one of the
 * macros below, which adds the bits of the heading's members. */
#define LAYOUT_MASK(prefix, ...) ((uint64_t)(0 LAYOUT_HEADINGS(prefix, __VA_ARGS__, , , )))
#define LAYOUT_HEADINGS(prefix, first, second, third, ...)                                         \
    prefix##_IN_##first prefix##_IN_##second prefix##_IN_##third
__extension__ typedef unsigned __int128 layout_mask; /* so that it can be shifted by 64 */
#define LAYOUT_BITS(count) (((layout_mask)1 << (count)) - 1)

#define LAYOUT_LINKS_IN_
#define LAYOUT_LINKS_IN_LINKS(...) LAYOUT_EACH(LAYOUT_LINK, __VA_ARGS__)
#define LAYOUT_LINKS_IN_POINTERS(...)
#define LAYOUT_LINKS_IN_NUMBERS(...)
#define LAYOUT_LINKS_IN_VALUES(...)
#define LAYOUT_LINK(member) | 1ULL << offsetof(record, member) / 8

/* Whether the members that have their heading's type cover the struct. This is left to the
 * compiler, since clang-tidy would spend most of its time on the long expression. */
#ifdef __clang_analyzer__
#define LAYOUT_IS_WHOLE(...) (sizeof(record) > 0)
#else
#define LAYOUT_IS_WHOLE(...)                                                                       \
    (LAYOUT_MASK(LAYOUT_WORDS, __VA_ARGS__) == LAYOUT_BITS(sizeof(record) / 8))
#endif

#define LAYOUT_WORDS_IN_
#define LAYOUT_WORDS_IN_LINKS(...) LAYOUT_EACH(LAYOUT_POINTER, __VA_ARGS__)
#define LAYOUT_WORDS_IN_POINTERS(...) LAYOUT_EACH(LAYOUT_POINTER, __VA_ARGS__)
#define LAYOUT_WORDS_IN_NUMBERS(...) LAYOUT_EACH(LAYOUT_NUMBER, __VA_ARGS__)
#define LAYOUT_WORDS_IN_VALUES(...) LAYOUT_EACH(LAYOUT_VALUE, __VA_ARGS__)
#define LAYOUT_SIZE(member) sizeof(__typeof__(((record *)0)->member))
#define LAYOUT_IS(member, example)                                                                 \
    (__builtin_classify_type(((record *)0)->member) == __builtin_classify_type(example))
#define LAYOUT_WORD(member, is_right_type)                                                         \
    ((layout_mask)((is_right_type) && LAYOUT_SIZE(member) == 8) << offsetof(record, member) / 8)
#define LAYOUT_POINTER(member) | LAYOUT_WORD(member, LAYOUT_IS(member, (void *)0))
#define LAYOUT_NUMBER(member) | LAYOUT_WORD(member, LAYOUT_IS(member, 0) || LAYOUT_IS(member, 0.0))
#define LAYOUT_VALUE(member)                                                                       \
    | (LAYOUT_IS(member, (void *)0) && LAYOUT_SIZE(member) == 8                                    \
           ? 0                                                                                     \
           : LAYOUT_BITS((LAYOUT_SIZE(member) + 7) / 8) << offsetof(record, member) / 8)

/* Turns `struct taint` into `intern_taint`. */
#define LAYOUT_FUNCTION(type) LAYOUT_JOIN(intern_, LAYOUT_WITHOUT_##type)
#define LAYOUT_WITHOUT_struct
#define LAYOUT_JOIN(a, b) LAYOUT_PASTE(a, b)
#define LAYOUT_PASTE(a, b) a##b

/* Applies `f` to each of up to 24 members. */
#define LAYOUT_EACH(f, ...)                                                                        \
    LAYOUT_JOIN(LAYOUT_EACH_, LAYOUT_COUNT(__VA_ARGS__, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15,    \
                                           14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, 0))      \
    (f, __VA_ARGS__)
#define LAYOUT_COUNT(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, q, r, s, t, u, v, w, x,       \
                     count, ...)                                                                   \
    count
#define LAYOUT_EACH_1(f, a) f(a)
#define LAYOUT_EACH_2(f, a, ...) f(a) LAYOUT_EACH_1(f, __VA_ARGS__)
#define LAYOUT_EACH_3(f, a, ...) f(a) LAYOUT_EACH_2(f, __VA_ARGS__)
#define LAYOUT_EACH_4(f, a, ...) f(a) LAYOUT_EACH_3(f, __VA_ARGS__)
#define LAYOUT_EACH_5(f, a, ...) f(a) LAYOUT_EACH_4(f, __VA_ARGS__)
#define LAYOUT_EACH_6(f, a, ...) f(a) LAYOUT_EACH_5(f, __VA_ARGS__)
#define LAYOUT_EACH_7(f, a, ...) f(a) LAYOUT_EACH_6(f, __VA_ARGS__)
#define LAYOUT_EACH_8(f, a, ...) f(a) LAYOUT_EACH_7(f, __VA_ARGS__)
#define LAYOUT_EACH_9(f, a, ...) f(a) LAYOUT_EACH_8(f, __VA_ARGS__)
#define LAYOUT_EACH_10(f, a, ...) f(a) LAYOUT_EACH_9(f, __VA_ARGS__)
#define LAYOUT_EACH_11(f, a, ...) f(a) LAYOUT_EACH_10(f, __VA_ARGS__)
#define LAYOUT_EACH_12(f, a, ...) f(a) LAYOUT_EACH_11(f, __VA_ARGS__)
#define LAYOUT_EACH_13(f, a, ...) f(a) LAYOUT_EACH_12(f, __VA_ARGS__)
#define LAYOUT_EACH_14(f, a, ...) f(a) LAYOUT_EACH_13(f, __VA_ARGS__)
#define LAYOUT_EACH_15(f, a, ...) f(a) LAYOUT_EACH_14(f, __VA_ARGS__)
#define LAYOUT_EACH_16(f, a, ...) f(a) LAYOUT_EACH_15(f, __VA_ARGS__)
#define LAYOUT_EACH_17(f, a, ...) f(a) LAYOUT_EACH_16(f, __VA_ARGS__)
#define LAYOUT_EACH_18(f, a, ...) f(a) LAYOUT_EACH_17(f, __VA_ARGS__)
#define LAYOUT_EACH_19(f, a, ...) f(a) LAYOUT_EACH_18(f, __VA_ARGS__)
#define LAYOUT_EACH_20(f, a, ...) f(a) LAYOUT_EACH_19(f, __VA_ARGS__)
#define LAYOUT_EACH_21(f, a, ...) f(a) LAYOUT_EACH_20(f, __VA_ARGS__)
#define LAYOUT_EACH_22(f, a, ...) f(a) LAYOUT_EACH_21(f, __VA_ARGS__)
#define LAYOUT_EACH_23(f, a, ...) f(a) LAYOUT_EACH_22(f, __VA_ARGS__)
#define LAYOUT_EACH_24(f, a, ...) f(a) LAYOUT_EACH_23(f, __VA_ARGS__)

#endif
