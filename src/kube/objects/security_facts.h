/* The facts about a pod or a container that the Pod Security Standards check. read_security.c
 * collects them, and kube/admission/pod_security.c judges them. */
#ifndef KUBE_OBJECTS_SECURITY_FACTS_H
#define KUBE_OBJECTS_SECURITY_FACTS_H

/* The `security` member of a container or a pod spec has one bit for each of these. */
enum security_fact {
    /* The baseline level forbids these. */
    USES_HOST_NAMESPACE,
    USES_HOST_PATH,
    USES_HOST_PORT,
    USES_HOST_PROCESS,
    PROBES_A_HOST,
    IS_PRIVILEGED,
    ADDS_UNSAFE_CAPABILITY,
    UNMASKS_PROC,
    HAS_UNSAFE_APPARMOR,
    HAS_UNSAFE_SECCOMP,
    HAS_UNSAFE_SELINUX,
    HAS_SELINUX_OF_1_31, /* this and the next three are allowed from the version named */
    HAS_SYSCTL_OF_1_27,
    HAS_SYSCTL_OF_1_29,
    HAS_SYSCTL_OF_1_32,
    HAS_UNSAFE_SYSCTL,
    /* The restricted level also forbids these. */
    HAS_RESTRICTED_VOLUME,
    ADDS_CAPABILITY, /* other than NET_BIND_SERVICE */
    RUNS_AS_USER_0,
    ALLOWS_ROOT,
    /* The restricted level requires these. */
    FORBIDS_ROOT,
    FORBIDS_ESCALATION,
    DROPS_ALL_CAPABILITIES,
    HAS_SAFE_SECCOMP,
    IS_FOR_WINDOWS, /* a Windows pod is exempt from the three above */
};

#endif
