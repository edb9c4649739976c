/* What the text of a YAML scalar stands for. */
#ifndef BASE_PARSE_SCALAR_H
#define BASE_PARSE_SCALAR_H

#include "base/parse/doc.h"
#include "base/util/text.h"

struct scalar {
    enum doc_type type;
    bool is_float;  /* it is written as one, though it may be whole */
    bool is_finite; /* false only for .inf and .nan */
};

/* As every writer of YAML 1.1 means it. Writers disagree on "y", "n", "1_000" and "1e3", so those
 * are text. */
enum doc_type scalar_type(const char *text, size_t length);
/* As kubectl reads it. A number is also put in `spelling`, as JSON has it. The key of a map becomes
 * text, and that is put there if it was a number or a boolean. Otherwise `spelling` is left empty.
 */
struct scalar scalar_resolve(const char *text, size_t length, bool is_key, struct text *spelling);

#endif
