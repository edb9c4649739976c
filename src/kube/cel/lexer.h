/* Splits the text of an expression into tokens. */
#ifndef KUBE_CEL_LEXER_H
#define KUBE_CEL_LEXER_H

#include "kube/cel/tree.h"

enum cel_token_kind {
    TOKEN_END,
    TOKEN_SYMBOL, /* also the word "in" */
    TOKEN_NAME,
    TOKEN_LITERAL, /* An int has no sign yet, so it may be as large as 2^63. */
    TOKEN_BYTES,
};

struct cel_token {
    enum cel_token_kind kind;
    const char *at;
    size_t length;
    struct cel_value value;
};

/* Returns the first token from `at` on, or TOKEN_END once compiling has stopped. */
struct cel_token cel_next_token(struct cel_tree *tree, const char *at);

#endif
