/* Implements helm_sources.h. */
#include "base/parse/helm_sources.h"

static void end_line(struct helm_sources *s)
{
    static const char prefix[] = "# Source: ";
    size_t skipped = sizeof prefix - 1;
    if (s->length > skipped && s->length < sizeof s->start && !memcmp(s->start, prefix, skipped))
        must_push(&s->found, (struct helm_source){s->line, must_copy(&s->arena, s->start + skipped,
                                                                     s->length - skipped)});
    s->line++;
    s->length = 0;
}

/* Besides CR and LF, libyaml ends a line at U+0085, U+2028 and U+2029. */
static bool ends_line(uint32_t last_bytes)
{
    return (last_bytes & 0xff) == '\n' || (last_bytes & 0xff) == '\r' ||
           (last_bytes & 0xffff) == 0xc285 || (last_bytes & 0xfffffe) == 0xe280a8;
}

void helm_sources_scan(struct helm_sources *sources, const unsigned char *bytes, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        sources->last_bytes = (sources->last_bytes & 0xffff) << 8 | bytes[i];
        if ((sources->last_bytes & 0xffff) == ('\r' << 8 | '\n'))
            continue;
        if (ends_line(sources->last_bytes))
            end_line(sources);
        else if (sources->length < sizeof sources->start)
            sources->start[sources->length++] = (char)bytes[i];
    }
}

const char *helm_sources_take(struct helm_sources *sources, size_t first, size_t end)
{
    const char *template = NULL;
    for (; sources->taken < sources->found.count && sources->found.at[sources->taken].line < end;
         sources->taken++)
        if (sources->found.at[sources->taken].line >= first)
            template = sources->found.at[sources->taken].template;
    return template;
}

void helm_sources_free(struct helm_sources *sources)
{
    vec_free(&sources->found);
    arena_free(&sources->arena);
}
