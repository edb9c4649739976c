"""Serves a mutating admission webhook on loopback. The URL's path says how it changes a pod."""

import base64
import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from support.kube import RESTRICTED, make
from control_plane import make_certificate

# This key is a label of a namespace, or a label or annotation of a pod.
INJECT = "sidecar.example.com/inject"
PROXY = {
    "name": "proxy",
    "image": "registry.example/proxy:1",
    "resources": {
        "requests": {"cpu": "250m", "memory": "128Mi"},
        "limits": {"cpu": "500m", "memory": "128Mi"},
    },
    "securityContext": RESTRICTED,
}


def add_sidecar(spec):
    spec["containers"].append(PROXY)


def add_native_sidecar(spec):
    spec.setdefault("initContainers", []).insert(0, {**PROXY, "restartPolicy": "Always"})


def add_privileged_sidecar(spec):
    add_sidecar(spec)
    context = {"capabilities": {"add": ["NET_ADMIN"]}}
    spec.setdefault("initContainers", []).append(
        {**PROXY, "name": "routes", "securityContext": context}
    )


def set_requests(spec):
    resources = spec["containers"][0].setdefault("resources", {})
    resources.setdefault("requests", {})["cpu"] = "600m"
    if "cpu" in resources.get("limits", {}):
        resources["limits"]["cpu"] = "1200m"


def add_selector(spec):
    spec.setdefault("nodeSelector", {})["pool"] = "general"


def add_toleration(spec):
    spec.setdefault("tolerations", []).append({"key": "dedicated", "operator": "Exists"})


def add_variable(spec):
    spec["containers"][0].setdefault("env", []).append({"name": "REGION", "value": "east"})


EFFECTS = {
    "sidecar": add_sidecar,
    "native-sidecar": add_native_sidecar,
    "privileged-sidecar": add_privileged_sidecar,
    "requests": set_requests,
    "selector": add_selector,
    "toleration": add_toleration,
    "variable": add_variable,
}


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        request = review.pop("request")
        trigger, effect = self.path.partition("?")[0].strip("/").split("/")
        pod = request["object"]
        default = "false" if trigger == "annotation" else "true"
        wish = pod["metadata"].get("annotations", {}).get(INJECT, default)
        review["response"] = {"uid": request["uid"], "allowed": True}
        if trigger == "always" or wish == "true":
            EFFECTS[effect](pod["spec"])
            patch = json.dumps([{"op": "replace", "path": "/spec", "value": pod["spec"]}])
            encoded = base64.b64encode(patch.encode()).decode()
            review["response"].update(patchType="JSONPatch", patch=encoded)
        body = json.dumps(review).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


class Webhook(ThreadingHTTPServer):
    request_queue_size = 64

    def __init__(self, folder):
        super().__init__(("127.0.0.1", 0), Handler)
        address = "subjectAltName=IP:127.0.0.1"
        self.certificate = make_certificate(folder / "webhook.crt", "/CN=webhook", address)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        context.load_cert_chain(self.certificate, self.certificate.with_suffix(".key"))
        self.socket = context.wrap_socket(self.socket, True, do_handshake_on_connect=False)
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def configuration(self, name, trigger, effect):
        """Returns a MutatingWebhookConfiguration that calls this server.

        `trigger` is "always", or the way a pod opts in: by "namespace", "label" or "annotation".
        """
        rule = {"operations": ["CREATE"], "apiGroups": [""], "apiVersions": ["v1"]}
        hook = {
            "name": f"{name}.example.com",
            "admissionReviewVersions": ["v1"],
            "sideEffects": "None",
            "timeoutSeconds": 30,
            "rules": [{**rule, "resources": ["pods"]}],
            "clientConfig": {
                "url": f"https://127.0.0.1:{self.server_port}/{trigger}/{effect}",
                "caBundle": base64.b64encode(self.certificate.read_bytes()).decode(),
            },
        }
        if selector := {"namespace": "namespaceSelector", "label": "objectSelector"}.get(trigger):
            hook[selector] = {"matchLabels": {INJECT: "true"}}
        return make("MutatingWebhookConfiguration", name, webhooks=[hook])
