/* Functions on a tree that has been read. */
#include "base/parse/doc.h"

#include "base/util/text.h"

bool doc_is_true(const struct doc *boolean)
{
    return text_is_one_of(boolean->text, "true True TRUE y Y yes Yes YES on On ON");
}

struct doc *doc_copy(struct arena *arena, const struct doc *doc)
{
    struct doc *copy = must(arena_take(arena, sizeof *copy));
    *copy = *doc;
    copy->next = NULL;
    if (doc->key)
        copy->key = must_copy(arena, doc->key, doc->key_length);
    if (doc->type < DOC_LIST) {
        copy->text = must_copy(arena, doc->text, doc->length);
        return copy;
    }
    struct doc **tail = &copy->first;
    for (const struct doc *child = doc->first; child; child = child->next) {
        *tail = doc_copy(arena, child);
        tail = &(*tail)->next;
    }
    return copy;
}
