"""Fills a control plane by writing objects straight into its etcd, as restoring a backup does.

That is many times as fast as creating them through the API server, and it keeps their ids, times
and statuses. The API server reads JSON from etcd as well as its own binary form, and applies its
defaults when it does.
"""

import base64
import http.client
import itertools
import json
from contextlib import closing
from typing import Iterable

from control_plane import KINDS, ControlPlane, Json

# etcd's default limit on the operations in one transaction
TRANSACTION_SIZE = 128
# The folders of other kinds have their plural names.
FOLDERS = {"Node": "minions", "Service": "services/specs"}


def key_of(obj: Json) -> str:
    folder = FOLDERS.get(obj["kind"], KINDS[obj["kind"]][1])
    parts = ["/registry", folder, obj["metadata"].get("namespace"), obj["metadata"]["name"]]
    return "/".join(filter(None, parts))


def put_request(obj: Json) -> Json:
    texts = {"key": key_of(obj), "value": json.dumps(obj)}
    return {
        "requestPut": {name: base64.b64encode(t.encode()).decode() for name, t in texts.items()}
    }


def restore(plane: ControlPlane, objects: Iterable[Json]) -> None:
    """Stops the API server, stores the objects, and starts the server again."""
    plane.stop("kube-apiserver")
    requests = map(put_request, objects)
    with closing(http.client.HTTPConnection("127.0.0.1", plane.etcd_port)) as etcd:
        while batch := list(itertools.islice(requests, TRANSACTION_SIZE)):
            etcd.request("POST", "/v3/kv/txn", json.dumps({"success": batch}))
            reply = json.load(etcd.getresponse())
            if not reply.get("succeeded"):
                raise RuntimeError(f"etcd refused a transaction: {reply}")
    plane.start_api_server()
