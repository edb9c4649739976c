#include "util/answer.h"

static bool is_news(struct notes *notes, const void *key)
{
    struct map_slot *slot = must_slot(&notes->noted, key);
    return !slot->number++;
}

void notes_add_unknown(struct notes *notes, struct atoms *atoms, const char *object,
                       const char *reason)
{
    notes->doubts++;
    if (is_news(notes, ATOM(atoms, 2, struct finding, object, reason)))
        must_push(&notes->unknown, (struct finding){object, reason});
}

void notes_assume(struct notes *notes, const char *text)
{
    if (text && is_news(notes, text))
        must_push(&notes->assumed, text);
}

void notes_rewind(struct notes *notes, struct atoms *atoms, struct notes_mark mark)
{
    while (notes->unknown.count > mark.unknown) {
        const struct finding *last = &notes->unknown.at[--notes->unknown.count];
        map_remove(&notes->noted, MAP_KEY(atom_record(atoms, last, sizeof *last, 2)));
    }
    while (notes->assumed.count > mark.assumed)
        map_remove(&notes->noted, MAP_KEY(notes->assumed.at[--notes->assumed.count]));
}

void notes_free(struct notes *notes)
{
    vec_free(&notes->unknown);
    vec_free(&notes->assumed);
    map_free(&notes->noted);
}
