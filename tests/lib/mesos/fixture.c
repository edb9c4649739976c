/* Wraps the allocator's public calls, and records each cycle's offers as text. */
#include "fixture.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct fixture fixture;

stow_allocator *fixture_open(stow_allocator_options options)
{
    fixture_close(NULL);
    OK(stow_allocator_create(&fixture.allocator, &options, NULL));
    return fixture.allocator;
}

int fixture_close(void **state)
{
    (void)state;
    stow_allocator_free(fixture.allocator);
    fixture = (struct fixture){0};
    return 0;
}

void add_agent(const char *id, const char *resources)
{
    OK(stow_agent_add(fixture.allocator, AGENT(id, resources), NULL));
}

void add_framework(const char *id, const char *role)
{
    OK(stow_framework_add(fixture.allocator, FRAMEWORK(id, 0, {role}), NULL));
}

void claim(const char *framework, const char *role, const char *agent, const char *resources)
{
    OK(stow_allocator_claim(fixture.allocator, (stow_offer_holder){framework, role, agent},
                            resources, NULL));
}

static void take(const char *framework, const stow_offer *const *offers, size_t count,
                 void *context)
{
    (void)context;
    fixture.calls++;
    for (size_t i = 0; i < count; i++) {
        assert_in_range(fixture.count, 0, 15);
        struct seen_offer *seen = &fixture.offers[fixture.count++];
        *seen = (struct seen_offer){0};
        (void)snprintf(seen->framework, sizeof seen->framework, "%s", framework);
        (void)snprintf(seen->role, sizeof seen->role, "%s", offers[i]->role);
        (void)snprintf(seen->agent, sizeof seen->agent, "%s", offers[i]->agent);
        stow_offer added = {.resources = offers[i]->added, offers[i]->added_count};
        stow_offer_format(&added, seen->resources, sizeof seen->resources);
        stow_offer_format(offers[i], seen->whole, sizeof seen->whole);
    }
}

static int by_bytes(const void *a, const void *b)
{
    return memcmp(a, b, sizeof(struct seen_offer));
}

static const char *summary(void)
{
    static char text[4096];
    char *end = text;
    *end = '\0';
    qsort(fixture.offers, fixture.count, sizeof *fixture.offers, by_bytes);
    for (const struct seen_offer *o = fixture.offers; o < fixture.offers + fixture.count; o++)
        end +=
            sprintf(end, "%s%s@%s=%s", end > text ? " " : "", o->framework, o->agent, o->resources);
    return text;
}

const char *cycle(void)
{
    fixture.count = fixture.calls = 0;
    OK(stow_allocator_cycle(fixture.allocator, fixture.now += 1000, take, NULL, NULL));
    return summary();
}

const char *flush(void)
{
    fixture.count = fixture.calls = 0;
    OK(stow_allocator_flush(fixture.allocator, fixture.now, take, NULL, NULL));
    return summary();
}

void answer(size_t offer, const char *used, int64_t refuse_ms)
{
    const struct seen_offer *o = &fixture.offers[offer];
    OK(stow_offer_answer(fixture.allocator, (stow_offer_holder){o->framework, o->role, o->agent},
                         used, fixture.now, refuse_ms, NULL));
}

void decline_all(int64_t refuse_ms)
{
    for (size_t i = 0; i < fixture.count; i++)
        answer(i, NULL, refuse_ms);
}
