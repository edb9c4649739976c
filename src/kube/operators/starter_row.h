/* Guesses a row for a kind that has none, for the user to correct. */
#ifndef KUBE_OPERATORS_STARTER_ROW_H
#define KUBE_OPERATORS_STARTER_ROW_H

#include "base/parse/doc.h"
#include "base/util/text.h"

/* Returns the text of a file of kinds, as an atom. `type` is from kind_type(), and has a group. */
const char *starter_row(struct atoms *atoms, const char *type, const struct doc *object);

#endif
