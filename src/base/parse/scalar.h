/* Decides whether a plain YAML scalar is null, a boolean, a number or text. */
#ifndef BASE_PARSE_SCALAR_H
#define BASE_PARSE_SCALAR_H

#include "base/parse/doc.h"
#include "base/util/text.h"

struct scalar {
    enum doc_type type;
    bool is_float;  /* it is written as a float, though its value may be whole */
    bool is_finite; /* false only for .inf and .nan */
};

/* Returns the type that every writer of YAML 1.1 means. Writers disagree on "y", "n", "1_000" and
 * "1e3", so those are text. */
enum doc_type scalar_type(const char *text, size_t length);
/* Returns the type that kubectl gives the scalar. For a number, `spelling` gets its form in JSON.
 * The key of a map is always text, so for a key that is a number or a boolean, `spelling` gets that
 * text. Otherwise `spelling` is left empty. */
struct scalar scalar_resolve(const char *text, size_t length, bool is_key, struct text *spelling);

#endif
