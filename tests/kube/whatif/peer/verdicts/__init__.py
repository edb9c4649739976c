"""Generates the random scenarios of test_verdicts.py, and runs them on a real control plane.

Only `records` runs stowplan. The true outcome is read from the real components alone.

  scenario    runs one seed from start to end
  choices     makes the weighted random choices
  setup, workloads, proposals, quotas, pod_security
              generate the objects
  faults      injects faults before the cluster is dumped
  questions   really applies, drains or loses what stowplan is asked about
  cluster     runs the control plane
  kubelets, storage, webhook
              simulate the components that a control plane lacks
  informer    caches the watched objects
  settling    waits until the cluster stops changing
  outcome     reads which workloads run
  availability
              reads which workloads kept serving
  records     saves outcomes, and compares stowplan's answers with them
"""

import support  # noqa: F401 (puts tools/ on the module path)
