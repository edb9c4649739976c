"""Lists manifests on which YAML and JSON parsers disagree, with what kubectl does with each."""

import json

from support.kube import node, pod, workload

KEYS = ["true", "false", "10", "16", "1.5", "1000", "on"]
CLUSTER = [node("a", "20", labels={key: "x" for key in KEYS})]


def deployment(replicas="30", requests="{cpu: 1}", more="", name="web"):
    return f"""\
apiVersion: apps/v1
kind: Deployment
metadata: {{name: {name}}}
spec:
  replicas: {replicas}
  selector: {{matchLabels: {{app: {name}}}}}
  template:
    metadata: {{labels: {{app: {name}}}}}
    spec:
      containers: [{{name: c, image: c, resources: {{requests: {requests}}}}}]
      {more}
"""


def as_list(*items):
    return json.dumps({"apiVersion": "v1", "kind": "List", "items": items})


POD_P, POD_Q = (json.dumps(pod(name)) for name in "pq")
TWO_REPLICAS = deployment("2")
LARGE_PODS = [pod(f"p{i}", "0") for i in range(15)]
for each in LARGE_PODS:
    each["metadata"]["annotations"] = {"note": "x" * 10000}

# kubectl accepts these manifests. Each has its text, and how many of its pods fit in the node's 20
# CPUs.
READ = {
    "a repeated key": (deployment(requests="{cpu: 1, cpu: 4}"), 5),
    "a repeated map is not merged": (deployment(requests="{cpu: 4}, requests: {memory: 1}"), 30),
    "a repeated key, then null": (deployment(more="nodeSelector: {a: b}\n      nodeSelector:"), 20),
    "a repeated key in JSON": (POD_P.replace('"cpu": "1"', '"cpu": "99", "cpu": "1"'), 1),
    "a repeated kind": ('{"kind": "Secret", ' + POD_P[1:], 1),
    "a repeated key in an item": (as_list(pod("p")).replace('"1"', '"1", "cpu": "99"'), 0),
    "two objects with no separator": (deployment("7", name="lost") + TWO_REPLICAS, 2),
    "a merge overrides the keys before it": (deployment(requests="{cpu: 1, <<: {cpu: 4}}"), 5),
    "a key overrides the merge before it": (deployment(requests="{<<: {cpu: 4}, cpu: 2}"), 10),
    "the first map of a merge wins": (deployment(requests="{<<: [{cpu: 4}, {cpu: 2}]}"), 5),
    "the last of two merges wins": (deployment(requests="{<<: {cpu: 4}, <<: {cpu: 2}}"), 10),
    "a merge in a merge": (deployment(requests="{<<: {cpu: 2, <<: [{}, {cpu: 4}]}}"), 5),
    "a merge as yq writes it": (deployment(requests="{!!merge <<: {cpu: 4}}"), 5),
    "merged items": (f"apiVersion: v1\nkind: List\n<<: {{items: [{POD_P}, {POD_Q}]}}", 2),
    "JSON, then YAML": (f"{POD_P}\n---\n{TWO_REPLICAS}", 3),
    "JSON, then YAML with no separator": (f"{POD_P}\n{TWO_REPLICAS}", 3),
    "JSON, then indented YAML": (POD_P + "\n  " + TWO_REPLICAS.replace("\n", "\n  "), 3),
    "JSON, then a comment": (f"{POD_P} # the end\n", 1),
    "JSON, YAML and JSON": (f"{POD_P}\n---\n# Source: x\n{TWO_REPLICAS}---\n{POD_Q}\n", 4),
    "JSON with a last comma": (f"{POD_P[:-1]},}}\n---\n{POD_Q}", 2),
    "JSON with a comment": (POD_P.replace(", ", ", # why\n", 1), 1),
    "JSON with a bare word": (POD_P.replace('"Pod"', "Pod"), 1),
    "a long list that ends as YAML": (as_list(*LARGE_PODS)[:-2] + f", {POD_P},]}}", 16),
    "an exponent in JSON": (
        json.dumps(workload("Deployment", "web", 77)).replace("77", "1.2e1"),
        12,
    ),
    "underscores in a quantity": (deployment(requests="{cpu: 1_0}"), 2),
    "a fraction with no zero": (deployment(requests="{cpu: +.8}"), 25),
    "y is true": (
        deployment(more="hostNetwork: y").replace(
            "image: c", "image: c, ports: [{containerPort: 80}]"
        ),
        1,
    ),
    "text that only looks like a number": (
        deployment("2", more="tolerations: [{key: 0x1p3}, {key: 1e999}, {key: !x 3}, {key: yEs}]"),
        2,
    ),
    "keys are typed too": (
        deployment("2", more="nodeSelector: {y: x, Off: x, 1_0: x, 0x10: x, 1.50: x, 1e3: x}"),
        2,
    ),
    "a quoted key stays text": (deployment("2", more="nodeSelector: {'on': x}"), 2),
    **{
        f"{spelling} replicas": (deployment(spelling), 10)
        for spelling in "1_0,012,0o12,0xA,0b1010,+10,1e1,10.,010.0,!!int '10'".split(",")
    },
    "08 replicas": (deployment("08"), 8),
}

# Either kubectl or the API server refuses these manifests. Each has its text, and a part of
# stowplan's message.
REFUSED = {
    **{
        f"{value} as text": (deployment(more=f"nodeSelector: {{a: {value}}}"), ":11: a is ")
        for value in ("y", "N", "off", "1_000", "12e34", "0o17")
    },
    "infinity": (deployment(".inf"), ':5: kubectl takes no ".inf" as a value'),
    "a null key": (deployment(more="nodeSelector: {~: x}"), ':11: kubectl takes no "~" as a key'),
    "a wrong tag": (deployment("!!int 1.5"), ':5: "1.5" is not a !!int'),
    "a merge of text": (deployment(requests="{<<: x}"), ':10: "<<" needs a map'),
    "a merge of an aliased list": (
        deployment(requests="{}, claims: &l [{name: a}], limits: {<<: *l}"),
        ':10: for kubectl, an alias after "<<" must be of a map',
    ),
    "an anchor of another document": (
        deployment("&n 1") + "---\n" + deployment("*n", name="db"),
        ":17: the alias *n has no anchor",
    ),
    "bad YAML after JSON": (f"{POD_P}\n\n---\na: b\n\tc: d\n", ":5: not valid YAML"),
    "neither JSON nor YAML": (POD_P.replace(", ", "\n", 1), ":2: not valid JSON"),
}
