import json
import subprocess

import pytest
import yaml
from helpers import ROOT

pytestmark = pytest.mark.deploy


def kubectl(*arguments, document=None):
    text = document and json.dumps(document)
    return subprocess.run(["kubectl", *arguments], input=text, capture_output=True, text=True)


def validate(document):
    return kubectl("create", "--dry-run=server", "--validate=strict", "-f", "-", document=document)


def pod_specs(node):
    if isinstance(node, dict):
        if "containers" in node:
            yield node
        for value in node.values():
            yield from pod_specs(value)


@pytest.fixture(scope="module")
def documents():
    kubectl("create", "namespace", "evaluations")
    kubectl("label", "namespace", "evaluations", "pod-security.kubernetes.io/enforce=restricted")
    applied = kubectl("apply", "--validate=strict", "-k", ROOT / "deploy/kubernetes/example")
    assert (applied.returncode, applied.stderr) == (0, "")
    return list(yaml.safe_load_all(kubectl("kustomize", ROOT / "deploy/kubernetes/example").stdout))


def test_every_pod_is_valid_and_restricted(documents):
    """Pod specs inside Dask's resources escape the rules for pods, so each is tried as a Pod."""
    specs = [spec for document in documents for spec in pod_specs(document)]
    assert len(specs) == 6
    for spec in specs:
        pod = {
            "apiVersion": "v1",
            "kind": "Pod",
            "metadata": {"name": "p", "namespace": "evaluations"},
        }
        assert validate(pod | {"spec": spec}).stderr == ""
        assert validate(pod | {"spec": spec | {"volumes": []}}).returncode == 1
        (container,) = spec["containers"]
        assert container["image"] == "your-registry/dask-renyi:0.1.0"
        assert container["resources"]["limits"].keys() == {"cpu", "memory"}


def test_the_account_can_do_nothing(documents):
    account = ("-n", "evaluations", "--as", "system:serviceaccount:evaluations:dask-renyi")
    for action in (("get", "secrets"), ("create", "pods"), ("create", "daskclusters")):
        assert kubectl("auth", "can-i", *action, *account).stdout.strip() == "no"
