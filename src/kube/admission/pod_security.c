/* The checks of the baseline and restricted levels, as a table over the facts of
 * security_facts.h. */
#include "kube/admission/pod_security.h"

#include "base/core/bits.h"
#include "kube/objects/security_facts.h"

#define ENFORCED_LEVEL "pod-security.kubernetes.io/enforce"

enum {
    LATEST = 1000 /* the minor version that stands for "latest" */
};

/* Where a check forbids or requires its fact. */
enum check_mode {
    FORBIDDEN,        /* neither the pod nor a container may have the fact */
    REQUIRED_IN_EACH, /* every container must have it */
    REQUIRED_IN_POD_OR_EACH,
};

/* clang-format off */
static const struct check {
    bool is_restricted;
    enum check_mode mode;
    enum security_fact fact;
    int since, until; /* minor versions of the standards; 0 for no end */
    const char *violation;
} checks[] = {
    {false, FORBIDDEN, HAS_UNSAFE_APPARMOR, 0, 0, "forbidden AppArmor profile"},
    {false, FORBIDDEN, ADDS_UNSAFE_CAPABILITY, 0, 0, "non-default capabilities"},
    {false, FORBIDDEN, USES_HOST_NAMESPACE, 0, 0, "host namespaces"},
    {false, FORBIDDEN, USES_HOST_PATH, 0, 0, "hostPath volumes"},
    {false, FORBIDDEN, USES_HOST_PORT, 0, 0, "hostPort"},
    {false, FORBIDDEN, PROBES_A_HOST, 34, 0, "probe or lifecycle host"},
    {false, FORBIDDEN, IS_PRIVILEGED, 0, 0, "privileged"},
    {false, FORBIDDEN, UNMASKS_PROC, 0, 0, "procMount"},
    {false, FORBIDDEN, HAS_UNSAFE_SELINUX, 0, 0, "seLinuxOptions"},
    {false, FORBIDDEN, HAS_SELINUX_OF_1_31, 0, 31, "seLinuxOptions"},
    {false, FORBIDDEN, HAS_UNSAFE_SECCOMP, 19, 0, "forbidden seccompProfile"},
    {false, FORBIDDEN, HAS_UNSAFE_SYSCTL, 0, 0, "forbidden sysctls"},
    {false, FORBIDDEN, HAS_SYSCTL_OF_1_27, 0, 27, "forbidden sysctls"},
    {false, FORBIDDEN, HAS_SYSCTL_OF_1_29, 0, 29, "forbidden sysctls"},
    {false, FORBIDDEN, HAS_SYSCTL_OF_1_32, 0, 32, "forbidden sysctls"},
    {false, FORBIDDEN, USES_HOST_PROCESS, 0, 0, "hostProcess"},
    {true, REQUIRED_IN_EACH, FORBIDS_ESCALATION, 8, 0, "allowPrivilegeEscalation != false"},
    {true, REQUIRED_IN_EACH, DROPS_ALL_CAPABILITIES, 22, 0, "capabilities.drop lacks ALL"},
    {true, FORBIDDEN, ADDS_CAPABILITY, 22, 0, "unrestricted capabilities"},
    {true, FORBIDDEN, HAS_RESTRICTED_VOLUME, 0, 0, "restricted volume types"},
    {true, FORBIDDEN, ALLOWS_ROOT, 0, 0, "runAsNonRoot=false"},
    {true, REQUIRED_IN_POD_OR_EACH, FORBIDS_ROOT, 0, 0, "runAsNonRoot != true"},
    {true, FORBIDDEN, RUNS_AS_USER_0, 23, 0, "runAsUser=0"},
    {true, REQUIRED_IN_POD_OR_EACH, HAS_SAFE_SECCOMP, 19, 0, "seccompProfile is not RuntimeDefault or Localhost"},
};
/* clang-format on */

static bool has_fact(int64_t security, enum security_fact fact)
{
    return (uint64_t)security & BIT(fact);
}

/* Returns whether the check exists in this version of the standards. From 1.25 on, Windows pods are
 * exempt from the checks that concern only Linux. */
static bool applies(const struct check *check, const struct pod_spec *spec, int version)
{
    bool is_for_linux = check->fact > FORBIDS_ROOT || check->fact == ADDS_CAPABILITY;
    return version >= check->since && (!check->until || version < check->until) &&
           !(is_for_linux && version >= 25 && has_fact(spec->security, IS_FOR_WINDOWS));
}

static void add_violation(struct text *violations, const struct check *check,
                          const struct pod_spec *spec)
{
    bool pod_has = has_fact(spec->security, check->fact);
    if (pod_has && check->mode == REQUIRED_IN_POD_OR_EACH)
        return;
    struct text offenders = {0};
    EACH (i, spec->containers) {
        if (has_fact(spec->containers[i]->security, check->fact) != (check->mode == FORBIDDEN))
            continue;
        text_separate(&offenders, ", ");
        text_add(&offenders, "container \"%s\"", spec->containers[i]->name);
    }
    if (offenders.count || (pod_has && check->mode == FORBIDDEN)) {
        text_separate(violations, ", ");
        text_add(violations, "%s (%s)", check->violation, offenders.count ? offenders.at : "pod");
    }
    vec_free(&offenders);
}

bool pod_security_is_enforced(const struct kube_namespace *namespace)
{
    const char *level = namespace ? kube_label(namespace->labels, ENFORCED_LEVEL) : NULL;
    return level && !text_is(level, "privileged");
}

/* As in the API server, an invalid label means the strictest level, or the latest version. */
const char *pod_security_check(struct kube *kube, const struct pod_spec *spec,
                               const struct kube_namespace *namespace)
{
    if (!pod_security_is_enforced(namespace))
        return NULL;
    bool is_restricted = !text_is(kube_label(namespace->labels, ENFORCED_LEVEL), "baseline");
    const char *pinned = kube_label(namespace->labels, ENFORCED_LEVEL "-version");
    long long version;
    if (!text_begins(pinned, "v1.") || !text_to_integer(pinned + strlen("v1."), &version) ||
        version < 0 || version > LATEST) {
        version = LATEST;
        pinned = "latest";
    }
    struct text violations = {0};
    EACH_OF (const struct check, check, checks, COUNT_OF(checks))
        if (check->is_restricted <= is_restricted && applies(check, spec, (int)version))
            add_violation(&violations, check, spec);
    const char *refusal =
        violations.count
            ? atom_format(kube->atoms, "violates PodSecurity \"%s:%s\": %s",
                          is_restricted ? "restricted" : "baseline", pinned, violations.at)
            : NULL;
    vec_free(&violations);
    return refusal;
}
