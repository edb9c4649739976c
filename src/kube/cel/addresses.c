/* Kubernetes' libraries for IP addresses and CIDR ranges. Each value is its canonical text. */
#include "kube/cel/functions.h"

#include <arpa/inet.h>

struct range {
    int family;
    unsigned char bytes[16];
    int bits; /* of the prefix. For an address, that is all of it. */
};

/* Returns whether the text is valid. Kubernetes refuses zones, and IPv4 mapped into IPv6. */
static bool parse(const char *text, bool has_prefix, struct range *out)
{
    static const unsigned char mapped[12] = {[10] = 0xff, [11] = 0xff};
    char address[INET6_ADDRSTRLEN] = "";
    size_t length = strcspn(text, "/");
    *out = (struct range){strchr(text, ':') ? AF_INET6 : AF_INET};
    if (length >= sizeof address || has_prefix != (text[length] == '/'))
        return false;
    memcpy(address, text, length);
    if (inet_pton(out->family, address, out->bytes) != 1 || !memcmp(out->bytes, mapped, 12))
        return false;
    long long most = out->family == AF_INET ? 32 : 128, bits = most;
    const char *digits = text + length + has_prefix;
    if (has_prefix &&
        (!text_to_integer(digits, &bits) || bits > most || (*digits < '1' && digits[1])))
        return false;
    out->bits = (int)bits;
    return true;
}

static struct range range_of(struct cel_value value)
{
    struct range range;
    parse(value.text, value.kind == KIND_CIDR, &range);
    return range;
}

static struct cel_value value_of(struct cel_run *run, enum cel_kind kind, struct range range)
{
    char text[INET6_ADDRSTRLEN];
    inet_ntop(range.family, range.bytes, text, sizeof text);
    if (range.family == AF_INET6 && strchr(text, '.')) /* Go spells it in hexadecimal. */
        return cel_unsupported(run, "an IPv4-compatible IPv6 address");
    return cel_text(kind, kind == KIND_IP ? arena_format(&run->arena, "%s", text)
                                          : arena_format(&run->arena, "%s/%d", text, range.bits));
}

static struct range masked_to(struct range range, int bits)
{
    for (int bit = bits; bit < 128; bit++)
        range.bytes[bit / 8] &= (unsigned char)~(0x80 >> bit % 8);
    return range;
}

static bool includes(struct range outer, struct range inner)
{
    struct range a = masked_to(outer, outer.bits), b = masked_to(inner, outer.bits);
    return a.family == b.family && a.bits <= b.bits && !memcmp(a.bytes, b.bytes, sizeof a.bytes);
}

/* Converts the last argument to the kind that is the variant. */
static struct cel_value from_text(const struct cel_call *call)
{
    const char *text = call->args[call->count - 1].text;
    struct range range;
    if (parse(text, call->variant == KIND_CIDR, &range))
        return value_of(call->run, (enum cel_kind)call->variant, range);
    return cel_error(call->variant == KIND_IP ? "invalid IP address" : "invalid network address");
}

static struct cel_value is_valid(const struct cel_call *call)
{
    return cel_bool(parse(call->args[0].text, call->variant == KIND_CIDR, &(struct range){0}));
}

static struct cel_value is_canonical(const struct cel_call *call)
{
    struct cel_value address = from_text(call);
    return address.kind == KIND_IP ? cel_bool(text_is(address.text, call->args[0].text)) : address;
}

static struct cel_value to_string(const struct cel_call *call)
{
    return cel_text(KIND_STRING, call->args[0].text);
}

static struct cel_value family(const struct cel_call *call)
{
    return cel_number(KIND_INT, range_of(call->args[0]).family == AF_INET ? 4 : 6);
}

enum {
    UNSPECIFIED,
    LOOPBACK,
    LINK_LOCAL_UNICAST,
    LINK_LOCAL_MULTICAST,
    NOT_UNICAST
};

static bool is_of_class(struct range address, int class)
{
    static const char *const ranges[][3] = {
        [UNSPECIFIED] = {"0.0.0.0/32", "::/128"},
        [LOOPBACK] = {"127.0.0.0/8", "::1/128"},
        [LINK_LOCAL_UNICAST] = {"169.254.0.0/16", "fe80::/10"},
        [LINK_LOCAL_MULTICAST] = {"224.0.0.0/24", "ff02::/16"},
        [NOT_UNICAST] = {"224.0.0.0/4", "ff00::/8", "255.255.255.255/32"},
    };
    if (class == LINK_LOCAL_MULTICAST && address.family == AF_INET6)
        address.bytes[1] &= 0x0f; /* The flags do not matter. */
    for (size_t i = 0; i < 3 && ranges[class][i]; i++)
        if (includes(range_of(cel_text(KIND_CIDR, ranges[class][i])), address))
            return true;
    return false;
}

static struct cel_value is_in_class(const struct cel_call *call)
{
    return cel_bool(is_of_class(range_of(call->args[0]), call->variant));
}

static struct cel_value is_global_unicast(const struct cel_call *call)
{
    for (int class = UNSPECIFIED; class <= NOT_UNICAST; class ++)
        if (is_of_class(range_of(call->args[0]), class))
            return cel_bool(false);
    return cel_bool(true);
}

static struct cel_value contains(const struct cel_call *call)
{
    struct cel_value inner = from_text(call);
    cel_charge(call->run, 16); /* Upstream charges for the bytes that it compares. */
    if (inner.kind == KIND_ERROR)
        return inner;
    return cel_bool(includes(range_of(call->args[0]), range_of(inner)));
}

static struct cel_value address_of(const struct cel_call *call)
{
    return value_of(call->run, KIND_IP, range_of(call->args[0]));
}

static struct cel_value prefix_length(const struct cel_call *call)
{
    return cel_number(KIND_INT, range_of(call->args[0]).bits);
}

static struct cel_value masked(const struct cel_call *call)
{
    struct range range = range_of(call->args[0]);
    return value_of(call->run, KIND_CIDR, masked_to(range, range.bits));
}

const struct cel_overload cel_address_functions[] = {
    {"ip", "s:p", from_text, KIND_IP, COST_FIRST},
    {"cidr", "s:c", from_text, KIND_CIDR, COST_FIRST},
    {"isIP", "s:b", is_valid, KIND_IP, COST_FIRST},
    {"isCIDR", "s:b", is_valid, KIND_CIDR, COST_FIRST},
    {"ip.isCanonical", "s:b", is_canonical, KIND_IP, COST_FIRST},
    {"string", "p:s", to_string, 0, COST_FIXED, TRAIT_CONVERSION},
    {"string", "c:s", to_string, 0, COST_FIXED, TRAIT_CONVERSION},
    {".family", "p:i", family},
    {".isUnspecified", "p:b", is_in_class, UNSPECIFIED},
    {".isLoopback", "p:b", is_in_class, LOOPBACK},
    {".isLinkLocalUnicast", "p:b", is_in_class, LINK_LOCAL_UNICAST},
    {".isLinkLocalMulticast", "p:b", is_in_class, LINK_LOCAL_MULTICAST},
    {".isGlobalUnicast", "p:b", is_global_unicast},
    {".containsIP", "cs:b", contains, KIND_IP, COST_LAST},
    {".containsIP", "cp:b", contains, KIND_IP},
    {".containsCIDR", "cs:b", contains, KIND_CIDR, COST_LAST},
    {".containsCIDR", "cc:b", contains, KIND_CIDR},
    {".ip", "c:p", address_of},
    {".prefixLength", "c:i", prefix_length},
    {".masked", "c:c", masked},
    {0},
};
