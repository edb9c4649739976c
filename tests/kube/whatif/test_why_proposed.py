"""Tests that `why` on a proposed pod does not say yes if `place` leaves that pod out."""

from support import Case
from support.kube import deployment, make, node, pod, pod_spec, workload


class WhyProposedTest(Case):
    def check(self, cluster, first, second, name, word):
        self.assertEqual(self.why(name, cluster, [second])["verdict"], "yes")
        self.assertEqual(self.why(name, cluster, [second, first])["verdict"], "yes")
        self.assertIn("default/b", str(self.place(cluster, [first, second])["unplaced"]))
        result = self.why(name, cluster, [first, second])
        self.assertEqual(result["verdict"], "no")
        self.assertIn(word, result["message"])

    def test_an_earlier_workload_takes_the_room_or_the_quota(self):
        quota = make("ResourceQuota", "q", "default", spec={"hard": {"pods": "1"}})
        for cluster, word in ([node("n", "1")], "cpu"), ([node("n"), quota], "quota"):
            for second, name in (deployment(name="b"), "deploy/b"), (pod("b"), "b"):
                with self.subTest(name, word=word):
                    self.check(cluster, deployment(name="a"), second, name, word)

    def test_an_earlier_gang_takes_the_room(self):
        def gang(name):
            made = workload("Deployment", name, 2, pod_spec(schedulerName="volcano"))
            made["metadata"]["annotations"] = {"scheduling.volcano.sh/group-min-member": "2"}
            return made

        self.check([node("n", "3")], gang("a"), gang("b"), "deploy/b", "")
