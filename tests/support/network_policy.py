"""Turns NetworkPolicies into nftables rules. It stands in for a network plugin, which Debian and conda-forge lack."""

from collections.abc import Iterator

POD_ADDRESSES = "10.244.0.0/24"


def _selects(selector: dict, pod: dict) -> bool:
    assert selector.keys() <= {"matchLabels"}
    return selector.get("matchLabels", {}).items() <= pod["metadata"].get("labels", {}).items()


def _peers(peer: dict, field: str, pods: list[dict]) -> Iterator[str]:
    ((kind, value),) = peer.items()
    if kind == "ipBlock":
        yield f"ip {field} {value['cidr']}" + "".join(f" ip {field} != {each}" for each in value.get("except", []))
    elif kind == "podSelector":
        yield from (f"ip {field} {pod['status']['podIP']}" for pod in pods if _selects(value, pod))
    else:
        assert kind == "namespaceSelector" and value["matchLabels"], "no namespace here has a label"


def _allowed(pod: dict, direction: str, policies: list[dict], pods: list[dict]) -> Iterator[str]:
    side, field = ("from", "saddr") if direction == "ingress" else ("to", "daddr")
    own = [
        each["spec"]
        for each in policies
        if _selects(each["spec"]["podSelector"], pod) and direction.title() in each["spec"]["policyTypes"]
    ]
    if not own:
        yield ""
    for rule in (rule for spec in own for rule in spec.get(direction, [])):
        peers = [each for peer in rule[side] for each in _peers(peer, field, pods)] if side in rule else [""]
        yield from (
            f"{peer} {port['protocol'].lower()} dport {port['port']}" for peer in peers for port in rule["ports"]
        )


def rules_for(objects: list[dict]) -> str:
    """From one namespace's pods and policies, as the API server gives them. A pod that is not among them is cut off."""
    policies = [each for each in objects if each["kind"] == "NetworkPolicy"]
    pods = [each for each in objects if each["kind"] == "Pod" and "podIP" in each["status"]]
    lines = ["destroy table ip policies", "table ip policies {"]
    for direction, field in [("ingress", "daddr"), ("egress", "saddr")]:
        lines += [f"chain {direction} {{", "type filter hook forward priority filter", "ct state established accept"]
        for pod in pods:
            allowed = _allowed(pod, direction, policies, pods)
            lines += [f"ip {field} {pod['status']['podIP']} {match} accept" for match in allowed]
        lines += [f"ip {field} {POD_ADDRESSES} drop", "}"]
    return "\n".join([*lines, "}"])
