/* Implements regex.h on RE2, a C++ library with almost the same syntax as Go's regexp package. */
#include "base/util/regex.h"

#include <map>
#include <memory>
#include <re2/re2.h>
#include <string>

static const size_t MAX_CACHED_PATTERNS = 1000;

/* RE2's default of 8 MB is too little for a pattern such as \pL{500}, which Go accepts. */
static const int64_t MAX_BYTES_PER_PATTERN = 128 << 20;

struct compiled_pattern {
    std::unique_ptr<RE2> regex; /* null if the pattern is not valid */
    std::string error;
};

/* Copies a pattern to `out` in the form that RE2 needs. Returns why Go would refuse it, or NULL.
 * The two differ in \C, which Go lacks, and in the forms of a group's name. */
static const char *translate_from_go(const char *pattern, std::string *out)
{
    /* A token is quoted text, an escape, a character class, the start of a named group, or else one
     * character. */
    static const RE2 next_token(
        R"((?s)(\\Q.*?(?:\\E|$)|\\.|\[\^?\]?(?:\[:\^?\w+:\]|\\.|[^\]])*\]|\(\?P?<\w+>|\(\?P<|.))");
    re2::StringPiece rest(pattern);
    for (std::string token; RE2::Consume(&rest, next_token, &token);) {
        if (token == "\\C")
            return "invalid escape sequence: \\C";
        if (token == "(?P<")
            return "invalid named capture";
        *out += token.rfind("(?<", 0) == 0 ? "(?P" + token.substr(2) : token;
    }
    out->append(rest.data(), rest.size());
    return nullptr;
}

static compiled_pattern compile(const char *pattern)
{
    std::string translated;
    if (const char *error = translate_from_go(pattern, &translated))
        return {nullptr, error};
    RE2::Options options(RE2::Quiet);
    options.set_max_mem(MAX_BYTES_PER_PATTERN);
    auto regex = std::make_unique<RE2>(translated, options);
    if (!regex->ok())
        return {nullptr, regex->error()};
    return {std::move(regex), ""};
}

static const compiled_pattern &find_or_compile(const char *pattern)
{
    static thread_local std::map<std::string, compiled_pattern, std::less<>> cache;
    auto found = cache.find(pattern);
    if (found != cache.end())
        return found->second;
    if (cache.size() == MAX_CACHED_PATTERNS)
        cache.clear();
    return cache[pattern] = compile(pattern);
}

const char *regex_check(const char *pattern)
{
    const compiled_pattern &compiled = find_or_compile(pattern);
    return compiled.regex ? nullptr : compiled.error.c_str();
}

bool regex_search(const char *pattern, const char *text)
{
    const compiled_pattern &compiled = find_or_compile(pattern);
    return compiled.regex && RE2::PartialMatch(text, *compiled.regex);
}

bool regex_find(const char *pattern, const char *text, size_t from, regex_match *out)
{
    const compiled_pattern &compiled = find_or_compile(pattern);
    re2::StringPiece whole(text), match;
    if (!compiled.regex ||
        !compiled.regex->Match(whole, from, whole.size(), RE2::UNANCHORED, &match, 1))
        return false;
    out->start = static_cast<size_t>(match.data() - text);
    out->end = out->start + match.size();
    return true;
}
