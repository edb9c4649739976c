/* Adds clauses, doubts and dependencies to a translation in progress. */
#include "kube/translate/translator.h"

#include "kube/objects/kinds.h"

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

bool translator_need_kind(struct translator *t, enum doubt doubt, enum kind kind, const char *what)
{
    if (store_was_listed(&t->kube->store, kind))
        return true;
    translator_doubt(t, doubt,
                     atom_format(t->atoms, "needs %s, and the dump holds no %s objects at all; %s",
                                 what, kind_info(kind)->name, kube_how_to_add(t->kube, kind)));
    return false;
}

static void add_to(struct translator *t, void *list, const void *item)
{
    must_push(&t->additions, (struct addition){list, item});
}

void translator_assume(struct translator *t, const char *text)
{
    add_to(t, &t->result.assumed, text);
}

void translator_depend_on(struct translator *t, const char *key)
{
    if (key)
        add_to(t, &t->result.dependencies, key);
}

void translator_add(struct translator *t, enum clause clause, const void *item)
{
    add_to(t, &t->draft.clauses[clause], item);
}

void translator_require(struct translator *t, enum clause clause, matcher nodes, enum reason reason)
{
    if (nodes)
        translator_add(t, clause, ATOM(t->atoms, struct node_constraint, nodes, NULL, reason));
}

void translator_add_label(struct translator *t, const char *key, const void *value)
{
    add_to(t, &t->draft.extra_labels, label_make(t->atoms, atom_private(t->atoms, key), value));
}

void translator_end_lists(struct translator *t)
{
    while (t->additions.count) {
        void *list = t->additions.at[0].list;
        size_t begin = list_begin(t->atoms), others = 0;
        EACH_IN (i, &t->additions) {
            if (t->additions.at[i].list == list)
                list_add(t->atoms, t->additions.at[i].item);
            else
                t->additions.at[others++] = t->additions.at[i];
        }
        t->additions.count = others;
        const void *made = list_end_distinct(t->atoms, begin);
        memcpy(list, &made, sizeof made);
    }
    vec_free(&t->additions);
}
