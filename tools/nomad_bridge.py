"""Runs a Nomad server and relays calls to it, as one line of JSON in each direction.

nomad_server.py starts this program in a private network namespace, which nothing outside can reach.
Only a server runs, because a client or -dev would probe cloud metadata addresses.
"""

import json
import socket
import subprocess
import sys
import urllib.error
import urllib.request
from pathlib import Path
from typing import Any

import msgpack  # type: ignore

CONFIG = """
name                 = "peer"
bind_addr            = "127.0.0.1"
log_level            = "WARN"
disable_update_check = true
advertise {
  http = "127.0.0.1"
  rpc  = "127.0.0.1"
  serf = "127.0.0.1"
}
server {
  enabled                = true
  bootstrap_expect       = 1
  min_heartbeat_ttl      = "24h"
  heartbeat_grace        = "24h"
  failover_heartbeat_ttl = "24h"
  client_introduction { enforcement = "none" }
}
consul {
  auto_advertise   = false
  server_auto_join = false
  client_auto_join = false
}
telemetry {
  prometheus_metrics = true
  disable_hostname   = true
}
"""


class Bridge:
    def __init__(self, nomad: str, folder: str) -> None:
        self.nomad = nomad
        self.env = {"HOME": folder, "PATH": "/usr/bin:/bin", "CHECKPOINT_DISABLE": "1"}
        self.opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

    def http(self, method: str, path: str, body: Any) -> str:
        data = None if body is None else json.dumps(body).encode()
        request = urllib.request.Request(f"http://127.0.0.1:4646{path}", data, method=method)
        try:
            return str(self.opener.open(request, timeout=600).read().decode())
        except urllib.error.HTTPError as error:
            raise OSError(error.read().decode()) from error

    def rpc(self, method: str, bodies: list[dict[str, Any]]) -> None:
        """Calls an RPC that only Nomad clients use, and that has no HTTP endpoint."""
        with socket.create_connection(("127.0.0.1", 4647)) as link:
            link.sendall(b"\x01")
            replies = msgpack.Unpacker(link.makefile("rb", 0), raw=True, strict_map_key=False)
            for body in bodies:
                head = msgpack.packb({"ServiceMethod": method, "Seq": 1})
                link.sendall(head + msgpack.packb({**body, "Region": "global"}))
                error, _ = next(replies).get(b"Error"), next(replies)
                if error:
                    raise OSError(error.decode())

    def register(self, nodes: list[dict[str, Any]]) -> None:
        for node in nodes:
            topology = node["NodeResources"]["Processors"]["Topology"]
            topology.update(Nodes=b"\0", Distances=[b"\x0a"])
        self.rpc("Node.Register", [{"Node": {**node, "SecretID": node["ID"]}} for node in nodes])

    def command(self, *words: str) -> str:
        done = subprocess.run([self.nomad, *words], env=self.env, capture_output=True, text=True)
        if done.returncode:
            raise OSError(done.stderr)
        return done.stdout


def main(nomad: str, folder: str) -> None:
    routes = Path("/proc/net/route").read_text().splitlines()[1:]
    if routes:
        sys.exit("refusing to start Nomad outside a private network namespace")
    subprocess.run(["ip", "link", "set", "lo", "up"], check=True)
    bridge = Bridge(nomad, folder)
    Path(folder, "server.hcl").write_text(CONFIG)
    command = [nomad, "agent", f"-config={folder}/server.hcl", f"-data-dir={folder}/data"]
    with open(Path(folder, "log"), "w") as log:
        server = subprocess.Popen(command, env=bridge.env, stdout=log, stderr=log)
    try:
        for line in sys.stdin:
            call, *arguments = json.loads(line)
            try:
                reply = {"result": getattr(bridge, call)(*arguments)}
            except OSError as error:
                reply = {"error": str(error)}
            print(json.dumps(reply), flush=True)
    finally:
        server.kill()
        server.wait()


if __name__ == "__main__":
    main(*sys.argv[1:])
