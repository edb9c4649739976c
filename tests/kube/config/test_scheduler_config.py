"""Tests reading a KubeSchedulerConfiguration with --config.

sched/plugins/peer/test_differential.py compares the scores of random profiles with
kube-scheduler's.
"""

import json

from support import Case, answer, placed, run
from support.kube import node, pod

CLUSTER = [node("busy"), node("idle"), pod("old", "2", nodeName="busy")]
PACKING = {
    "schedulerName": "packer",
    "pluginConfig": [
        {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "MostAllocated"}}}
    ],
    "plugins": {"score": {"disabled": [{"name": "NodeResourcesBalancedAllocation"}]}},
}


class ConfigTest(Case):
    def test_a_pod_gets_the_profile_of_its_scheduler_name(self):
        pods = [pod("a", schedulerName="packer"), pod("b"), pod("c", schedulerName="someone-else")]
        result = self.place([*CLUSTER, *pods], config={"profiles": [PACKING, {}]})
        self.assertEqual(
            placed(result), {"default/a": "busy", "default/b": "idle", "default/c": "idle"}
        )

    def test_the_configuration_may_be_inside_a_config_map(self):
        text = json.dumps({"kind": "KubeSchedulerConfiguration", "profiles": [PACKING]})
        wrapped = self.save(
            "map.json", {"kind": "ConfigMap", "data": {"other": "{", "config.yaml": text}}
        )
        result = answer("place", *self.inputs([*CLUSTER, pod("p")]), "--config", wrapped)
        self.assertEqual(placed(result), {"default/p": "busy"})

    def test_preemption_can_be_turned_off(self):
        cluster = [node("a"), pod("low", "4", nodeName="a"), pod("high", priority=9)]
        off = {"profiles": [{"plugins": {"postFilter": {"disabled": [{"name": "*"}]}}}]}
        self.assertEqual(
            [self.place(cluster, config=config)["verdict"] for config in (None, off)], ["yes", "no"]
        )

    def test_extenders_and_unknown_plugins_give_cannot_tell(self):
        plugin = {"profiles": [{"plugins": {"filter": {"enabled": [{"name": "Secret"}]}}}]}
        for config, named in [
            (plugin, "Secret"),
            ({"extenders": [{"filterVerb": "f"}]}, "extender"),
            ({"profile": []}, "profiles"),
        ]:
            result = self.place([*CLUSTER, pod("p")], config=config)
            self.assertEqual((result["verdict"], result["placed"]), ("unknown", []))
            self.assertIn(named, result["unknown"][0]["reason"])

    def test_an_extender_with_resources_concerns_only_pods_that_use_them(self):
        config = {
            "extenders": [{"managedResources": [{"name": "a.b/fpga", "ignoredByScheduler": True}]}]
        }
        result = self.place(
            [*CLUSTER, pod("plain"), pod("special", requests={"a.b/fpga": "1"})], config=config
        )
        self.assertEqual(
            (list(placed(result)), result["unknown"][0]["object"]),
            (["default/plain"], "Pod default/special"),
        )

    def test_a_bad_value_is_refused(self):
        bad = {
            "profiles": [
                {
                    "pluginConfig": [
                        {"name": "NodeResourcesFit", "args": {"scoringStrategy": {"type": "Most"}}}
                    ]
                }
            ]
        }
        done = run("place", *self.inputs(CLUSTER, config=bad))
        self.assertEqual(done.returncode, 2)
        self.assertRegex(done.stderr, r'config.json:\d+: type "Most" is not one of')
