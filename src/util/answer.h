/* What the answer to any question has, in any dialect. All its texts are atoms. */
#ifndef UTIL_ANSWER_H
#define UTIL_ANSWER_H

#include "util/text.h"

/* The values are the exit statuses. */
enum verdict {
    VERDICT_YES = 0,
    VERDICT_NO = 1,
    VERDICT_UNKNOWN = 3,
};

struct refusal {
    const char *message; /* in the words of the dialect's own scheduler */
    LIST(char) hints;    /* the amounts behind it */
    const char *cause;   /* the main one, in a few words; NULL if the message is that short */
};

static inline const char *refusal_cause(struct refusal refusal)
{
    return refusal.cause ? refusal.cause : refusal.message;
}

/* Something that the input leaves open. */
struct finding {
    const char *object, *reason;
};

/* All zeros is empty. Each note is recorded once, however often it is made. */
struct notes {
    VEC(struct finding) unknown;
    VEC(const char *) assumed;
    struct map noted;
    size_t doubts; /* how often something unknown has been met, new or not */
};

void notes_add_unknown(struct notes *notes, struct atoms *atoms, const char *object,
                       const char *reason);
/* `text` may be NULL. */
void notes_assume(struct notes *notes, const char *text);

struct notes_mark {
    size_t unknown, assumed;
};

static inline struct notes_mark notes_mark(const struct notes *notes)
{
    return (struct notes_mark){notes->unknown.count, notes->assumed.count};
}

/* Takes back those made since the mark. */
void notes_rewind(struct notes *notes, struct atoms *atoms, struct notes_mark mark);
void notes_free(struct notes *notes);

/* A definite no outranks what cannot be told. */
static inline enum verdict notes_verdict(const struct notes *notes, bool is_no)
{
    return is_no ? VERDICT_NO : notes->unknown.count ? VERDICT_UNKNOWN : VERDICT_YES;
}

#endif
