/* Implements claim_protobuf.h. The field numbers are the same in every API version. */
#include "kube/scheduler/claim_protobuf.h"

enum field {
    ENVELOPE_TYPE = 1,
    ENVELOPE_OBJECT = 2,
    CLAIM_METADATA = 1,
    CLAIM_STATUS = 3,
    METADATA_UID = 5,
    METADATA_VERSION = 6,
    METADATA_ANNOTATION = 12,
    METADATA_FINALIZER = 14,
    ENTRY_KEY = 1,
    ENTRY_VALUE = 2,
    STATUS_RESERVED_FOR = 2,
    CONSUMER_RESOURCE = 3,
    CONSUMER_NAME = 4,
    CONSUMER_UID = 5,
};

static const char magic[4] = "k8s";

/* Every field here has the wire type that begins with a length. */
static char tag_of(enum field field)
{
    return (char)(field << 3 | 2);
}

static void add_field(struct text *out, enum field field, const char *bytes, size_t length)
{
    text_append(out, &(char){tag_of(field)}, 1);
    size_t rest = length;
    for (; rest >= 0x80; rest >>= 7)
        text_append(out, &(char){(char)(rest | 0x80)}, 1);
    text_append(out, &(char){(char)rest}, 1);
    text_append(out, bytes, length);
}

static void add_string(struct text *out, enum field field, const char *text)
{
    if (text)
        add_field(out, field, text, strlen(text));
}

/* Frees `message`. An empty one is left out. */
static void add_message(struct text *out, enum field field, struct text *message)
{
    if (message->count)
        add_field(out, field, message->at, message->count);
    vec_free(message);
}

/* Copies the content of the field at `*at`, and moves past it. */
static bool take_field(struct text *out, enum field field, const char **at, const char *end)
{
    if (*at == end || *(*at)++ != tag_of(field))
        return false;
    size_t length = 0;
    for (unsigned shift = 0, byte = 0x80; byte & 0x80; shift += 7) {
        if (*at == end || shift > 21)
            return false;
        byte = (unsigned char)*(*at)++;
        length |= (size_t)(byte & 0x7F) << shift;
    }
    if (length > (size_t)(end - *at))
        return false;
    text_append(out, *at, length);
    *at += length;
    return true;
}

static void add_addition(struct text *claim, const struct claim_addition *addition)
{
    struct text metadata = {0}, annotation = {0}, status = {0}, consumer = {0};
    add_string(&metadata, METADATA_UID, addition->uid);
    add_string(&metadata, METADATA_VERSION, addition->version);
    add_string(&metadata, METADATA_FINALIZER, addition->finalizer);
    add_string(&annotation, ENTRY_KEY, addition->annotation);
    add_string(&annotation, ENTRY_VALUE, addition->annotation_value);
    add_message(&metadata, METADATA_ANNOTATION, &annotation);
    add_message(claim, CLAIM_METADATA, &metadata);
    add_string(&consumer, CONSUMER_RESOURCE, addition->pod_name ? "pods" : NULL);
    add_string(&consumer, CONSUMER_NAME, addition->pod_name);
    add_string(&consumer, CONSUMER_UID, addition->pod_uid);
    add_message(&status, STATUS_RESERVED_FOR, &consumer);
    add_message(claim, CLAIM_STATUS, &status);
}

bool claim_protobuf_extend(struct text *out, const char *claim, size_t length,
                           const struct claim_addition *addition)
{
    if (length < sizeof magic || memcmp(claim, magic, sizeof magic) != 0)
        return false;
    const char *at = claim + sizeof magic, *end = claim + length;
    struct text type = {0}, object = {0};
    bool is_whole = take_field(&type, ENVELOPE_TYPE, &at, end) &&
                    take_field(&object, ENVELOPE_OBJECT, &at, end);
    add_addition(&object, addition);
    text_append(out, magic, sizeof magic);
    add_message(out, ENVELOPE_TYPE, &type);
    add_message(out, ENVELOPE_OBJECT, &object);
    return is_whole;
}
