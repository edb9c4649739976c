"""Checks the tables of base/parse/manifests.py against the real kubectl and API server."""

from base.parse import manifests
from support import Case, answer
from support.peers import control_plane
from control_plane import ApiError


class ManifestTest(Case):
    def test_kubectl_accepts_and_refuses_the_same_manifests_as_stowplan(self):
        cluster = self.inputs(manifests.CLUSTER)
        with control_plane() as plane:

            def create(text):
                return plane.kubectl("create", "--dry-run=server", "-f-", "-ojson", stdin=text)

            for name, (text, count) in manifests.READ.items():
                with self.subTest(name):
                    stored = self.save("stored.json", create(text))
                    self.assertEqual(len(answer("place", *cluster, "-f", stored)["placed"]), count)
            for name, (text, _) in manifests.REFUSED.items():
                with self.subTest(name):
                    self.assertRaises(ApiError, create, text)
