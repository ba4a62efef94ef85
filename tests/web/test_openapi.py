import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi.checks import response_schema_conformance, status_code_conformance

CHECKS = [not_a_server_error, status_code_conformance, response_schema_conformance]


@pytest.fixture(scope="module")
def schema(client):
    return schemathesis.openapi.from_url(str(client.base_url.join("/openapi.json")))


@pytest.mark.parametrize("mode", schemathesis.GenerationMode)
@pytest.mark.parametrize("path", ["/parse", "/model/parse"])
@settings(max_examples=75, deadline=None, suppress_health_check=list(HealthCheck))
@given(st.data())
def test_generated_requests_get_documented_responses_and_no_5xx(schema, path, mode, data):
    case = data.draw(schema[path]["POST"].as_strategy(generation_mode=mode))
    case.call_and_validate(checks=CHECKS, timeout=120)


@pytest.mark.parametrize("path", ["/healthz", "/models", "/metrics"])
def test_monitoring_routes_respond_as_documented(schema, path):
    schema[path]["GET"].Case().call_and_validate(checks=CHECKS, timeout=120)
