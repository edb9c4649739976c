/* Records why compiling stopped. Only the first reason is kept. */
#include "kube/cel/tree.h"

void cel_refuse(struct cel_tree *tree, const char *at, const char *format, ...)
{
    /* After a part that is not understood, a type error may be ours. */
    if (tree->doubt && !cel_stopped(tree))
        tree->unsupported = tree->doubt;
    if (cel_stopped(tree))
        return;
    size_t line = 1, column = 1;
    for (const char *c = tree->text; c < at; c++) {
        line += *c == '\n';
        column = *c == '\n' ? 1 : column + ((*c & 0xc0) != 0x80);
    }
    struct text why = {0};
    va_list args;
    va_start(args, format);
    text_vadd(&why, format, args);
    va_end(args);
    tree->refusal =
        arena_format(&tree->constants.arena, "%zu:%zu: %s", line, column, text_view(&why));
    vec_free(&why);
}

void cel_doubt(struct cel_tree *tree, const char *what)
{
    if (!tree->doubt)
        tree->doubt = arena_format(&tree->constants.arena, "%s is not supported", what);
}

void cel_give_up(struct cel_tree *tree, const char *what)
{
    if (cel_stopped(tree))
        return;
    cel_doubt(tree, what);
    tree->unsupported = tree->doubt;
}
