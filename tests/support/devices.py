"""Builds the objects of dynamic resource allocation for the tests."""

from support.kube import make, node, owned_by, pod

DRIVER = "gpu.example.com"
ATTRIBUTES = f"device.attributes['{DRIVER}']"
NO_DEVICES = "cannot allocate all claims"


def selectors(*expressions):
    return [{"cel": {"expression": expression}} for expression in expressions]


def device_class(name="gpu", expression=f"device.driver == '{DRIVER}'", **spec):
    return make("DeviceClass", name, spec={"selectors": selectors(expression), **spec})


def device(name, fields=None, **attributes):
    """Returns a device. The type of each attribute follows from its value."""
    types = {bool: "bool", int: "int", str: "string"}
    typed = {key: {types[type(value)]: value} for key, value in attributes.items()}
    return {"name": name, "attributes": typed, **(fields or {})}


def gpus(count, fields=None, **attributes):
    return [device(f"gpu-{i}", fields, index=i, **attributes) for i in range(count)]


def resource_slice(pool, devices, name=None, generation=1, count=1, driver=DRIVER, **spec):
    """Returns a ResourceSlice. Unless `spec` says otherwise, it is on the node named `pool`."""
    has_reach = spec.keys() & {"nodeName", "nodeSelector", "allNodes", "perDeviceNodeSelection"}
    spec = {
        "driver": driver,
        "devices": devices,
        **spec,
        **({} if has_reach else {"nodeName": pool}),
    }
    spec["pool"] = {"name": pool, "generation": generation, "resourceSliceCount": count}
    return make("ResourceSlice", name or pool, spec=spec)


def gpu_nodes(cpu="64", **counts):
    """Returns the class "gpu", and for each keyword a node with that many devices."""
    slices = [resource_slice(name, gpus(count)) for name, count in counts.items() if count]
    return [device_class(), *(node(name, cpu) for name in counts), *slices]


def wanted(count=1, *expressions, of_class="gpu", **more):
    """Returns the body of a request or of an alternative. `count` may be "All"."""
    mode = {"allocationMode": "All"} if count == "All" else {"count": count}
    return {"deviceClassName": of_class, **mode, "selectors": selectors(*expressions), **more}


def exactly(*arguments, name="main", **more):
    return {"name": name, "exactly": wanted(*arguments, **more)}


def first_available(*bodies):
    alternatives = [{"name": f"option-{i}", **body} for i, body in enumerate(bodies)]
    return {"name": "main", "firstAvailable": alternatives}


def claim(name, *requests, **devices):
    """Returns a ResourceClaim, by default for one device of the class "gpu"."""
    devices = {"requests": list(requests) or [exactly()], **devices}
    return make("ResourceClaim", name, "default", spec={"devices": devices})


def template(*requests, name="t", **devices):
    spec = claim(name, *requests, **devices)["spec"]
    return make("ResourceClaimTemplate", name, "default", spec={"spec": spec})


def from_template(name="t"):
    """Returns the keyword arguments that give a pod spec a claim from a template."""
    return {"resourceClaims": [{"name": "gpu", "resourceClaimTemplateName": name}]}


def sharing(name):
    return {"resourceClaims": [{"name": "gpu", "resourceClaimName": name}]}


def only_node(name):
    field = {"key": "metadata.name", "operator": "In", "values": [name]}
    return {"nodeSelectorTerms": [{"matchFields": [field]}]}


def allocated(obj, on, devices=("gpu-0",), users=(), **result):
    """Returns the claim, allocated on a node and reserved for the pods named in `users`."""
    common = {"request": "main", "driver": DRIVER, "pool": on, **result}
    results = [{**common, "device": name} for name in devices]
    status = {
        "allocation": {"devices": {"results": results}, "nodeSelector": only_node(on)},
        "reservedFor": [{"resource": "pods", "name": user, "uid": user} for user in users],
    }
    return {**obj, "status": status}


def with_generated_claim(obj, *requests):
    """Returns a pod that uses a template, and the claim that the controller has made for it."""
    name = obj["metadata"]["name"]
    made = owned_by(claim(f"{name}-gpu-x7k2p", *requests), "Pod", name)
    statuses = [{"name": "gpu", "resourceClaimName": made["metadata"]["name"]}]
    status = {**obj.get("status", {}), "resourceClaimStatuses": statuses}
    return [{**obj, "status": status}, made]


def holding(obj, *devices):
    """Returns a bound pod that uses a template, and its claim, which has these devices."""
    user, made = with_generated_claim(obj, exactly(len(devices)))
    return [user, allocated(made, obj["spec"]["nodeName"], devices, [obj["metadata"]["name"]])]


def gpu_pod(name="p", cpu="1", **spec):
    """Returns a pod with a claim from the template "t"."""
    return pod(name, cpu, **from_template(), **spec)


def taint_rule(effect, **selector):
    spec = {"deviceSelector": selector, "taint": {"key": "broken", "effect": effect}}
    return {**make("DeviceClass", "rule", spec=spec), "kind": "DeviceTaintRule"}
