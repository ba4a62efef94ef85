"""The private names of Ray that srtop uses. No test here starts Ray."""

import ast
import inspect
import os
import re
from pathlib import Path

import pytest
import ray
from ray._private import node, ray_constants
from ray._raylet import AuthenticationTokenLoader

import srtop
from srtop.cluster import embedded
from srtop.cluster.environment import override_environment

SOURCES = {path: path.read_text() for path in Path(srtop.__file__).parent.rglob("*.py")}


def list_dotted_names(source):
    """Return the fully qualified imports and attribute chains, and the dotted names in strings."""
    nodes = list(ast.walk(ast.parse(source)))
    imports = {}
    for statement in nodes:
        if isinstance(statement, ast.Import | ast.ImportFrom):
            prefix = f"{statement.module}." if isinstance(statement, ast.ImportFrom) else ""
            imports |= {name.asname or name.name: prefix + name.name for name in statement.names}
    names = set(imports.values())
    for expression in nodes:
        if isinstance(expression, ast.Attribute):
            root, _, attributes = ast.unparse(expression).partition(".")
            names.add(f"{imports.get(root, root)}.{attributes}")
        elif isinstance(expression, ast.Constant) and isinstance(expression.value, str):
            names.update(re.findall(r"\bray(?:\.\w+)+", expression.value))
    return names


def find_private_ray_names(source):
    pattern = r"ray\b.*\.(_(?!_)|internal_kv)"
    return {name for name in list_dotted_names(source) if re.match(pattern, name)}


@pytest.mark.parametrize(
    "source",
    [
        "import ray\nray._private.state.available_resources_per_node()",
        "from ray.train.v2._internal import constants",
        "from ray.experimental import internal_kv",
        "from ray import serve as server\nserver.context._get_global_client()",
        "import importlib\nimportlib.import_module('ray._private.node')",
    ],
)
def test_the_scan_finds_each_form_of_private_access(source):
    assert find_private_ray_names(source)


def test_only_embedded_uses_private_ray_names_and_at_most_four():
    private_names = {path: find_private_ray_names(source) for path, source in SOURCES.items()}
    names = private_names.pop(Path(embedded.__file__))
    assert not any(private_names.values()), private_names
    roots = {name for name in names if not any(name.startswith(f"{other}.") for other in names)}
    assert roots == {
        "ray._private.node",
        "ray._private.ray_constants",
        "ray._raylet.AuthenticationTokenLoader",
        "ray.serve.context._get_global_client",
    }


def test_the_package_does_not_import_unittest():
    for path, source in SOURCES.items():
        assert not any(name.startswith("unittest") for name in list_dotted_names(source)), path


@pytest.mark.parametrize("service", ["api_server", "monitor", "log_monitor"])
def test_ray_starts_each_skipped_service_only_in_the_overridden_method(service):
    call = f"services.start_{service}("
    assert inspect.getsource(node).count(call) == 1
    assert call in inspect.getsource(getattr(node.Node, f"start_{service}"))
    assert "ray._private.node.Node(" in inspect.getsource(ray.init)
    stock_node = node.Node
    with embedded._skip_cluster_services(log_to_driver=False):
        assert f"start_{service}" in vars(node.Node)
    assert node.Node is stock_node


def test_reloading_applies_the_settings_and_the_token_after_ray_is_imported():
    try:
        for flag in (1, 0):
            variables = {
                "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": str(flag),
                "RAY_ENABLE_UV_RUN_RUNTIME_ENV": str(flag),
                "RAY_AUTH_MODE": "token",
                "RAY_AUTH_TOKEN": f"token-{flag}",
            }
            with override_environment(variables):
                embedded._reload_ray_settings()
                assert ray_constants.ENABLE_RAY_CLUSTER is bool(flag)
                assert ray_constants.RAY_ENABLE_UV_RUN_RUNTIME_ENV is bool(flag)
                assert AuthenticationTokenLoader.instance().get_raw_token() == f"token-{flag}"
    finally:
        embedded._reload_ray_settings()


def test_the_serve_host_comes_from_the_http_options_of_serves_client(monkeypatch):
    from ray.serve import context
    from ray.serve._private.client import ServeControllerClient
    from ray.serve.config import HTTPOptions

    client = object.__new__(ServeControllerClient)
    client._http_config = HTTPOptions(host="192.0.2.1")
    assert "ServeControllerClient" in str(inspect.signature(context._get_global_client))
    monkeypatch.setattr(context, "_get_global_client", lambda: client)
    assert embedded.get_serve_host() == "192.0.2.1"


def test_an_overridden_environment_is_restored_after_an_error(monkeypatch):
    monkeypatch.setenv("SRTOP_EXISTING", "original")
    expected = dict(os.environ)
    with pytest.raises(KeyError), override_environment({"SRTOP_EXISTING": "1", "SRTOP_NEW": "2"}):
        assert (os.environ["SRTOP_EXISTING"], os.environ["SRTOP_NEW"]) == ("1", "2")
        raise KeyError
    assert dict(os.environ) == expected
