/* Implements the notes of an answer, and the names of the assumptions. */
#include "whatif/answer/answer.h"

/* Marks `key` as noted, and returns whether it was not before. */
static bool is_new(struct notes *notes, const void *key)
{
    struct map_slot *slot = must_slot(&notes->noted, key);
    return !slot->number++;
}

/* Returns where the assumption's name begins in ASSUMPTION_NAMES. */
static const char *name_start(enum assumption assumption)
{
    const char *start = ASSUMPTION_NAMES;
    for (enum assumption before = ASSUME_ORDER; before < assumption; before++)
        start += strcspn(start, " ") + 1;
    return start;
}

enum assumption assumption_find(const char *name)
{
    for (enum assumption each = ASSUME_ORDER; each < ASSUMPTION_COUNT; each++)
        if (strcspn(name_start(each), " ") == strlen(name) && text_begins(name_start(each), name))
            return each;
    return NOT_ASSUMABLE;
}

const char *assumption_name(struct atoms *atoms, enum assumption assumption)
{
    const char *start = name_start(assumption);
    return assumption ? atom_format(atoms, "%.*s", (int)strcspn(start, " "), start) : NULL;
}

const char *notes_accepted_text(struct atoms *atoms, enum assumption assumption, const char *object,
                                const char *reason)
{
    return atom_format(atoms, "%s: %s (accepted by --assume %s)", object, reason,
                       assumption_name(atoms, assumption));
}

bool notes_doubt(struct notes *notes, struct atoms *atoms, enum assumption assumption,
                 const char *object, const char *reason)
{
    if (notes_is_accepted(notes, assumption)) {
        notes_assume(notes, notes_accepted_text(atoms, assumption, object, reason));
        return false;
    }
    notes->times_doubted++;
    if (is_new(notes, ATOM(atoms, struct finding, object, reason, assumption)))
        must_push(&notes->doubts, (struct finding){object, reason, assumption});
    return true;
}

bool notes_doubt_order(struct notes *notes, struct atoms *atoms)
{
    if (notes_is_accepted(notes, ASSUME_ORDER)) {
        notes_assume(notes, atom_text(atoms, "the scheduler takes the tasks in an order that works "
                                             "(accepted by --assume order)"));
        return false;
    }
    return notes_doubt(
        notes, atoms, ASSUME_ORDER, atom_text(atoms, "The plan"),
        atom_text(atoms, "depends on order: a scheduler that takes the tasks in another order, or "
                         "chooses other nodes, may not do as well"));
}

void notes_reject_object(struct notes *notes, const char *object, const char *reason)
{
    must_push(&notes->rejected_objects, (struct finding){object, reason});
}

void notes_assume(struct notes *notes, const char *text)
{
    if (text && is_new(notes, text))
        must_push(&notes->assumed, text);
}

void notes_rewind(struct notes *notes, struct atoms *atoms, struct notes_mark mark)
{
    while (notes->doubts.count > mark.doubts) {
        const struct finding *last = &notes->doubts.at[--notes->doubts.count];
        map_remove(&notes->noted, MAP_KEY(ATOM_OF(atoms, struct finding, last)));
    }
    while (notes->assumed.count > mark.assumed)
        map_remove(&notes->noted, MAP_KEY(notes->assumed.at[--notes->assumed.count]));
}

void notes_free(struct notes *notes)
{
    vec_free(&notes->doubts);
    vec_free(&notes->rejected_objects);
    vec_free(&notes->assumed);
    map_free(&notes->noted);
}
