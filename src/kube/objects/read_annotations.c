/* Reads the annotations that are kept: those of annotations.h, and opt-ins to webhooks. */
#include "kube/objects/annotations.h"
#include "kube/objects/opt_in.h"
#include "kube/objects/read.h"

/* An empty annotation counts as absent, apart from HAMi's list of modes. */
static bool is_set(struct reader *r, const struct doc *entry)
{
    return value_view(r, entry) || (entry->type == DOC_TEXT && text_is(entry->key, HAMI_MODE));
}

label_list read_listed_annotations(struct reader *r, const struct doc *metadata,
                                   const struct doc_filter *kept, size_t count)
{
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, metadata, "annotations")
        for (size_t i = 0; i < count; i++)
            if (entry->key_length == kept[i].key_length && text_is(entry->key, kept[i].key) &&
                is_set(r, entry))
                list_add(r->atoms, label_make(r->atoms, entry_key(r, entry), value_text(r, entry)));
    return list_end(r->atoms, begin);
}

label_list read_annotations(struct reader *r, const struct doc *metadata)
{
    static const struct doc_filter kept[] = {EACH_BATCH_ANNOTATION(KEEP),
                                             EACH_RELEASE_ANNOTATION(KEEP),
                                             EACH_CARD_ASSIGNMENT_ANNOTATION(KEEP)};
    return read_listed_annotations(r, metadata, kept, COUNT_OF(kept));
}

label_list read_opt_ins(struct reader *r, const struct doc *metadata)
{
    size_t begin = list_begin(r->atoms);
    EACH_ENTRY (entry, r, metadata, "annotations")
        if (entry->type == DOC_TEXT && opt_in_may_be(entry->key, entry->text))
            list_add(r->atoms, label_make(r->atoms, entry_key(r, entry), value_text(r, entry)));
    return list_end(r->atoms, begin);
}
