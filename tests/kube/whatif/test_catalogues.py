"""Tests catalogues of instance types, as `size` reads them."""

import json
import os

from support import Case, answer, run
from support.kube import node, pending, pod

TABLE = """\
name,vcpu,memory_mib,architecture,gpus,gpu_model,max_pods,price_usd_hour
m5.large,2,8192,amd64,0,,29,0.096
m6g.large,2,8192,arm64,0,,29,0.077
g4dn.xlarge,4,16384,amd64,1,T4,29,0.526
m9.large,2,8192,amd64,0,,29,
"""
DESCRIPTION = {
    "InstanceType": "m5d.large",
    "Hypervisor": "nitro",
    "ProcessorInfo": {"SupportedArchitectures": ["i386", "x86_64"], "Manufacturer": "Intel"},
    "VCpuInfo": {"DefaultVCpus": 2},
    "MemoryInfo": {"SizeInMiB": 8192},
    "InstanceStorageInfo": {"TotalSizeInGB": 75, "NvmeSupport": "required"},
    "NetworkInfo": {
        "MaximumNetworkInterfaces": 6,
        "DefaultNetworkCardIndex": 0,
        "NetworkCards": [{"NetworkCardIndex": i, "MaximumNetworkInterfaces": 3} for i in (0, 1)],
        "Ipv4AddressesPerInterface": 10,
    },
}
AWS = "karpenter.k8s.aws/instance-"


class Catalogues(Case):
    def size(self, types, *pods):
        full = node("full", cpu="1m", labels={"kubernetes.io/arch": "amd64"})
        return answer("size", "--node-types", types, *self.inputs([full, *pods]))

    def test_a_type_has_what_karpenter_estimates(self):
        spreadsheet = "\ufeff" + TABLE.replace(",", ";").replace("0.", "0,").replace("\n", "\r\n")
        labels = {"category": "m", "generation": "5", "family": "m5", "size": "large", "cpu": "2"}
        web = pod("web", nodeSelector={AWS + key: value for key, value in labels.items()})
        for text in TABLE, spreadsheet:
            result = self.size(self.save("types.csv", text), web)
            (added,) = result["added"]
            self.assertEqual((added["type"], result["price"]), ("m5.large", 0.096))
            self.assertEqual(
                added["resources"],
                {"cpu": 1930, "memory": 6903 << 20, "pods": 29, "ephemeral-storage": 17 << 30},
            )

    def test_pods_get_the_hardware_that_they_ask_for(self):
        types = self.save("types.csv", TABLE)
        for needs, wanted in (
            ({"nodeSelector": {"kubernetes.io/arch": "arm64"}}, "m6g.large"),
            ({"nodeSelector": {AWS + "gpu-name": "t4"}}, "g4dn.xlarge"),
            ({"requests": {"nvidia.com/gpu": "1"}}, "g4dn.xlarge"),
        ):
            added = self.size(types, pod("web", **needs))["added"]
            self.assertEqual([entry["type"] for entry in added], [wanted])

    def test_the_output_of_the_aws_cli_is_joined_with_prices(self):
        folder = os.path.dirname(self.save("prices.csv", "name,price_usd_hour\nm5d.large,0.113\n"))
        types = os.path.join(folder, "types")
        os.mkdir(types)
        os.rename(os.path.join(folder, "prices.csv"), os.path.join(types, "prices.csv"))
        spot = {"InstanceType": "m5d.large", "SpotPrice": "0.04"}
        for key, item in ("InstanceTypes", DESCRIPTION), ("SpotPriceHistory", spot):
            self.save(f"types/{key}.json", json.dumps({key: [item], "NextToken": ""}))
        needs = {AWS + "local-nvme": "75", "kubernetes.io/arch": "amd64"}
        result = self.size(types, pod("web", nodeSelector=needs))
        self.assertEqual((result["price"], result["added"][0]["resources"]["pods"]), (0.113, 29))

    def test_the_best_of_many_types_is_found(self):
        rows = [
            f"t{i}.any,{2 + i % 60},{8192 * (1 + i % 7)},{(2 + i % 60) * (1 if i == 75 else 2)}"
            for i in range(200)
        ]
        types = self.save("types.csv", "\n".join(["name,vcpu,memory_mib,price_usd_hour", *rows]))
        result = self.size(types, *pending("web", 32))
        self.assertEqual([entry["type"] for entry in result["added"]], ["t75.any"] * 2)
        self.assertLessEqual(result["price_lower_bound"], result["price"])

    def test_a_bad_table_reports_the_line(self):
        for old, new, message in (
            (",2,8192,arm", ",two,8192,arm", "types.csv:3:"),
            (",4,16384", ",4.5,16384", "types.csv:4: vcpu must be a whole number"),
            (",16384", ",16.000", "types.csv:4: memory_mib must be a whole number"),
            ("m6g", "m5", "types.csv:3: there are two types named m5.large"),
            ("0.096", "0,096", "types.csv:2: the row has more cells than the heading"),
            ("memory_mib", "memory", "types.csv:2: the type m5.large needs its vCPUs and its"),
        ):
            types = self.save("types.csv", TABLE.replace(old, new))
            done = run("size", "--node-types", types, *self.inputs([node("a")]))
            self.assertEqual((done.returncode, done.stdout), (2, ""))
            self.assertIn(message, done.stderr)
