"""schemathesis, on the server's own OpenAPI description."""

import re
import subprocess
import sys

CHECKS = (
    "not_a_server_error,status_code_conformance,"
    "content_type_conformance,response_schema_conformance"
)


def test_no_request_gets_a_server_error_or_an_undescribed_reply(server, tmp_path):
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
    command += ["--checks", CHECKS, "--phases", "coverage,fuzzing", "--max-examples", "10"]
    command += ["--seed", "0", "--suppress-health-check", "all", "--no-color"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")
    print(run.stdout, run.stderr)
    assert run.returncode == 0
    assert int(re.search(r"(\d+) generated", run.stdout)[1]) > 100
