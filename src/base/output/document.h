/* A document holds what was printed to a terminal, as sections of paragraphs, commands and tables.
 * html.h and markdown.h write it out. Its texts are not escaped. A zeroed document is empty. */
#ifndef BASE_OUTPUT_DOCUMENT_H
#define BASE_OUTPUT_DOCUMENT_H

#include "base/output/table.h"

enum block_kind {
    BLOCK_PARAGRAPH, /* if it is BOLD and not indented, it is a heading */
    BLOCK_COMMAND,
    BLOCK_TABLE,
};

struct block {
    enum block_kind kind;
    enum tone tone;
    size_t indent;
    char *text;
    struct text_table table;
};

/* How much a section matters. A short format shows the sections in this order. */
enum section_role {
    SECTION_MAIN,
    SECTION_SUMMARY,
    SECTION_DETAILS,
    SECTION_ROLE_COUNT
};

/* The blocks between two blank lines. */
struct section {
    enum section_role role;
    const char *title; /* names a section of details while it is folded */
    VEC(struct block) blocks;
};

struct document {
    VEC(struct section) sections;
};

/* `title` may be NULL, and must outlive the document. */
void document_begin_section(struct document *document, enum section_role role, const char *title);
/* Adds a block to the last section. The document then owns its text and its table. */
void document_add(struct document *document, struct block block);
/* Removes the first block, which must be a paragraph, and returns its text for the caller to free.
 */
char *document_take_headline(struct document *document);
void document_free(struct document *document);

static inline bool block_is_heading(const struct block *block)
{
    return block->kind == BLOCK_PARAGRAPH && block->tone == BOLD && !block->indent;
}

#endif
