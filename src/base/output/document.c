/* Implements document.h. */
#include "base/output/document.h"

void document_begin_section(struct document *document, enum section_role role, const char *title)
{
    must_push(&document->sections, (struct section){role, title});
}

void document_add(struct document *document, struct block block)
{
    if (!document->sections.count)
        document_begin_section(document, SECTION_MAIN, NULL);
    must_push(&document->sections.at[document->sections.count - 1].blocks, block);
}

char *document_take_headline(struct document *document)
{
    struct section *first = document->sections.at;
    assert(first && first->blocks.count && first->blocks.at->kind == BLOCK_PARAGRAPH);
    char *text = first->blocks.at->text;
    memmove(first->blocks.at, first->blocks.at + 1, --first->blocks.count * sizeof(struct block));
    return text;
}

void document_free(struct document *document)
{
    EACH_OF (struct section, section, document->sections.at, document->sections.count) {
        EACH_OF (struct block, block, section->blocks.at, section->blocks.count) {
            free(block->text);
            table_free(&block->table);
        }
        vec_free(&section->blocks);
    }
    vec_free(&document->sections);
}
