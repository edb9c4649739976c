/* Adds clauses, doubts and dependencies to a translation in progress. */
#include "kube/translate/translator.h"

void translator_doubt(struct translator *t, enum doubt doubt, const char *reason)
{
    if (reason && doubt > t->result.doubt) {
        t->result.doubt = doubt;
        t->result.doubt_reason = reason;
        t->result.assumption = NOT_ASSUMABLE;
    }
}

void translator_doubt_unless(struct translator *t, enum assumption assumption, const char *reason)
{
    if (notes_is_accepted(&t->kube->notes, assumption)) {
        translator_assume(t, notes_accepted_text(t->atoms, assumption, "A pod", reason));
    } else if (t->result.doubt < YES_IS_UNSURE) {
        translator_doubt(t, YES_IS_UNSURE, reason);
        t->result.assumption = assumption;
    }
}

void translator_assume(struct translator *t, const char *text)
{
    t->result.assumed = list_join(t->atoms, t->result.assumed, list_of_one(t->atoms, text));
}

void translator_depend_on(struct translator *t, const char *key)
{
    if (key && !list_has(t->result.dependencies, key))
        t->result.dependencies =
            list_join(t->atoms, t->result.dependencies, list_of_one(t->atoms, key));
}

void translator_add(struct translator *t, enum clause clause, const void *item)
{
    if (!list_has(t->draft.clauses[clause], item))
        t->draft.clauses[clause] =
            list_join(t->atoms, t->draft.clauses[clause], list_of_one(t->atoms, item));
}

void translator_require(struct translator *t, enum clause clause, matcher nodes, enum reason reason)
{
    if (nodes)
        translator_add(t, clause, ATOM(t->atoms, struct node_constraint, nodes, NULL, reason));
}

void translator_add_label(struct translator *t, const char *key, const void *value)
{
    const struct label *label = label_make(t->atoms, atom_private(t->atoms, key), value);
    if (!list_has(t->draft.extra_labels, label))
        t->draft.extra_labels =
            list_join(t->atoms, t->draft.extra_labels, list_of_one(t->atoms, label));
}
