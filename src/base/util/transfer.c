/* Implements transfer.h. Both ends are the same program, so numbers travel as they are in
 * memory. */
#include "base/util/transfer.h"

static const char *take(struct transfer *t, size_t size)
{
    assert(size <= t->bytes.count - t->received);
    t->received += size;
    return t->bytes.at + t->received - size;
}

void transfer_bytes(struct transfer *t, void *bytes, size_t size)
{
    if (size && t->is_receiving)
        memcpy(bytes, take(t, size), size);
    else if (size)
        text_append(&t->bytes, bytes, size);
}

void transfer_text(struct transfer *t, const char **text)
{
    size_t size = !t->is_receiving && *text ? strlen(*text) + 1 : 0;
    transfer_bytes(t, &size, sizeof size);
    if (t->is_receiving)
        *text = size ? atom_text_of_length(t->atoms, take(t, size), size - 1) : NULL;
    else if (size)
        text_append(&t->bytes, *text, size);
}

void transfer_texts(struct transfer *t, LIST(char) *texts)
{
    size_t count = t->is_receiving ? 0 : list_count(*texts);
    size_t begin = t->is_receiving ? list_begin(t->atoms) : 0;
    transfer_bytes(t, &count, sizeof count);
    for (size_t i = 0; i < count; i++) {
        const char *text = t->is_receiving ? NULL : (*texts)[i];
        transfer_text(t, &text);
        if (t->is_receiving)
            list_add(t->atoms, text);
    }
    if (t->is_receiving)
        *texts = list_end(t->atoms, begin);
}

void *transfer_array(struct transfer *t, void *array, size_t size)
{
    if (t->is_receiving)
        array = size ? must(malloc(size)) : NULL;
    else
        must_push(&t->sent_arrays, array);
    transfer_bytes(t, array, size);
    return array;
}

void transfer_free(struct transfer *t)
{
    EACH_IN (i, &t->sent_arrays)
        free(t->sent_arrays.at[i]);
    vec_free(&t->sent_arrays);
    vec_free(&t->bytes);
}
