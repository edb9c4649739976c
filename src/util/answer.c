#include "util/answer.h"

static bool is_news(struct notes *notes, const void *key)
{
    struct map_slot *slot = must_slot(&notes->noted, key);
    return !slot->number++;
}

void notes_add_unknown(struct notes *notes, struct atoms *atoms, const char *object,
                       const char *reason)
{
    if (is_news(notes, ATOM(atoms, 2, struct finding, object, reason)))
        must_push(&notes->unknown, (struct finding){object, reason});
}

void notes_assume(struct notes *notes, const char *text)
{
    if (text && is_news(notes, text))
        must_push(&notes->assumed, text);
}

void notes_free(struct notes *notes)
{
    vec_free(&notes->unknown);
    vec_free(&notes->assumed);
    map_free(&notes->noted);
}
