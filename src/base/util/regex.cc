/* Implements regex.h on RE2, a C++ library with the same syntax as Go's regexp package. */
#include "base/util/regex.h"

#include <map>
#include <memory>
#include <re2/re2.h>
#include <string>

static const size_t MAX_CACHED_PATTERNS = 1000;

static std::unique_ptr<RE2> compile(std::string pattern)
{
    auto compiled = std::make_unique<RE2>(pattern, RE2::Quiet);
    /* Go also writes the named group (?P<name>...) without the P, which RE2 takes only from 2023.
     */
    if (!compiled->ok() && RE2::GlobalReplace(&pattern, R"(\(\?(<\w+>))", R"((?P\1)"))
        compiled = std::make_unique<RE2>(pattern, RE2::Quiet);
    return compiled;
}

static const RE2 &find_or_compile(const char *pattern)
{
    static thread_local std::map<std::string, std::unique_ptr<RE2>, std::less<>> cache;
    auto found = cache.find(pattern);
    if (found != cache.end())
        return *found->second;
    if (cache.size() == MAX_CACHED_PATTERNS)
        cache.clear();
    return *(cache[pattern] = compile(pattern));
}

const char *regex_check(const char *pattern)
{
    const RE2 &compiled = find_or_compile(pattern);
    return compiled.ok() ? nullptr : compiled.error().c_str();
}

bool regex_search(const char *pattern, const char *text)
{
    const RE2 &compiled = find_or_compile(pattern);
    return compiled.ok() && RE2::PartialMatch(text, compiled);
}
