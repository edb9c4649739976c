/* Implements the notes of an answer, and the names of the assumptions. */
#include "whatif/answer/answer.h"

/* Marks `key` as noted, and returns whether it was not before. */
static bool is_new(struct notes *notes, const void *key)
{
    struct map_slot *slot = must_slot(&notes->noted, key);
    return !slot->number++;
}

static void add_doubt(struct notes *notes, struct atoms *atoms, struct finding doubt)
{
    if (is_new(notes, ATOM_OF(atoms, struct finding, &doubt)))
        must_push(&notes->doubts, doubt);
}

void refusal_transfer(struct transfer *t, struct refusal *refusal)
{
    transfer_text(t, &refusal->message);
    transfer_texts(t, &refusal->hints);
    transfer_text(t, &refusal->cause);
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
    add_doubt(notes, atoms, (struct finding){object, reason, assumption});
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

void notes_discard(struct notes *notes, struct atoms *atoms, struct notes_mark mark)
{
    notes_rewind(notes, atoms, mark);
    notes->rejected_objects.count = mark.rejected_objects;
    notes->times_doubted = mark.times_doubted;
}

struct notes notes_take(struct notes *notes, struct atoms *atoms, struct notes_mark mark)
{
    struct notes taken = {.times_doubted = notes->times_doubted - mark.times_doubted};
    for (size_t i = mark.doubts; i < notes->doubts.count; i++)
        must_push(&taken.doubts, notes->doubts.at[i]);
    for (size_t i = mark.rejected_objects; i < notes->rejected_objects.count; i++)
        must_push(&taken.rejected_objects, notes->rejected_objects.at[i]);
    for (size_t i = mark.assumed; i < notes->assumed.count; i++)
        must_push(&taken.assumed, notes->assumed.at[i]);
    notes_discard(notes, atoms, mark);
    return taken;
}

void notes_merge(struct notes *notes, struct atoms *atoms, const struct notes *taken)
{
    EACH_IN (i, &taken->doubts)
        add_doubt(notes, atoms, taken->doubts.at[i]);
    EACH_IN (i, &taken->rejected_objects)
        must_push(&notes->rejected_objects, taken->rejected_objects.at[i]);
    EACH_IN (i, &taken->assumed)
        notes_assume(notes, taken->assumed.at[i]);
    notes->times_doubted += taken->times_doubted;
}

static void transfer_findings(struct transfer *t, struct findings *findings)
{
    transfer_vec(t, findings);
    EACH_IN (i, findings) {
        transfer_text(t, &findings->at[i].object);
        transfer_text(t, &findings->at[i].reason);
    }
}

void notes_transfer(struct transfer *t, struct notes *taken)
{
    transfer_findings(t, &taken->doubts);
    transfer_findings(t, &taken->rejected_objects);
    transfer_vec(t, &taken->assumed);
    EACH_IN (i, &taken->assumed)
        transfer_text(t, &taken->assumed.at[i]);
}

void notes_free(struct notes *notes)
{
    vec_free(&notes->doubts);
    vec_free(&notes->rejected_objects);
    vec_free(&notes->assumed);
    map_free(&notes->noted);
}
