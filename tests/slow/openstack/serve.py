"""Serves the real Keystone, or the real Nova and Placement, on loopback.

Glance, Neutron and Cinder are Nova's own test fixtures, and the hypervisor is its fake driver. The user,
password and project of the administrator are all "admin". Nova's in-memory database lasts about an hour.
"""

import argparse
import base64
import copy
import json
import os
import sqlite3
import subprocess
import sys
import uuid
import warnings
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

LOOPBACK = "127.0.0.1"

KEYSTONE_CONFIG = """
[database]
connection = sqlite:///{folder}/keystone.db
sqlite_synchronous = false
[identity]
password_hash_rounds = 4
[fernet_tokens]
key_repository = {folder}/fernet
[fernet_receipts]
key_repository = {folder}/fernet
[credential]
key_repository = {folder}/fernet
[cache]
enabled = true
backend = dogpile.cache.memory
"""


def prepare_keystone(folder: Path, auth_url: str) -> Path:
    """Makes its database, keys and administrator, and returns its configuration file."""
    config = folder / "keystone.conf"
    config.write_text(KEYSTONE_CONFIG.format(folder=folder))
    (folder / "fernet").mkdir(mode=0o700)
    for key in ("0", "1"):
        (folder / "fernet" / key).write_bytes(base64.urlsafe_b64encode(os.urandom(32)))

    script = Path(sys.prefix, "bin/keystone-manage")
    manage = [sys.executable, str(script), "--config-file", str(config)]
    subprocess.run([*manage, "db_sync"], check=True)
    with closing(sqlite3.connect(folder / "keystone.db")) as database:
        database.execute("pragma journal_mode=wal")
    urls = ["--bootstrap-public-url", auth_url, "--bootstrap-internal-url", auth_url]
    subprocess.run([*manage, "bootstrap", "--bootstrap-password", "admin", *urls], check=True)
    return config


def serve_keystone(folder: Path, auth_url: str, port: int) -> None:
    os.environ["OS_KEYSTONE_CONFIG_FILES"] = str(prepare_keystone(folder, auth_url))
    # The import reads the configuration.
    from keystone.wsgi.api import application
    from werkzeug.serving import run_simple

    # With threads, it hangs on SQLite.
    run_simple(LOOPBACK, port, application, threaded=False)


def start_nova(auth_url: str) -> WSGIApplication:
    """Starts its services the way its own functional tests do, and returns its API."""
    from keystonemiddleware import auth_token
    from nova import test
    from nova.api import wsgi
    from nova.tests import fixtures
    from nova.tests.functional.fixtures import PlacementFixture

    case = test.TestCase("run")
    case.setUp()
    case.useFixture(fixtures.RealPolicyFixture())
    case.useFixture(fixtures.GlanceFixture(case))
    case.useFixture(fixtures.CinderFixture(case))
    neutron = case.useFixture(fixtures.NeutronFixture(case))
    case.useFixture(PlacementFixture())
    case.flags(compute_driver="fake.FakeDriver", service_down_time=10**6)
    # Two VMs are enough to need paging.
    case.flags(response_validation="ignore", max_limit=1, group="api")
    case.flags(api_paste_config=f"{sys.prefix}/etc/nova/api-paste.ini", group="wsgi")
    for service in ("conductor", "scheduler", "compute"):
        case.start_service(service)
    # The test case makes warnings errors, and paging then answers 500.
    warnings.simplefilter("ignore")

    make_filter = auth_token.filter_factory
    auth_token.filter_factory = lambda config: make_filter(
        config,
        auth_type="password",
        auth_url=auth_url,
        www_authenticate_uri=auth_url,
        username="admin",
        password="admin",
        project_name="admin",
        user_domain_id="default",
        project_domain_id="default",
        token_cache_time="-1",
    )
    api: WSGIApplication = wsgi.Loader().load_app("osapi_compute")

    def with_ports(environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        """Adds `POST /ports`, which makes a port with the given members in the Neutron fixture."""
        if environ["PATH_INFO"] != "/ports":
            return api(environ, start_response)
        port: dict[str, Any] = copy.deepcopy(neutron.port_1)
        port.update(json.load(environ["wsgi.input"]), id=str(uuid.uuid4()))
        port["mac_address"] = "fa:16:3e:" + os.urandom(3).hex(":")
        neutron._ports[port["id"]] = port
        start_response("200 OK", [("Content-Type", "application/json")])
        return [json.dumps(port).encode()]

    return with_ports


def serve_nova(auth_url: str, port: int) -> None:
    # Each step must come before the imports that follow it.
    from nova import monkey_patch

    monkey_patch.patch()
    from oslo_utils import netutils

    # It would ask the routing table.
    netutils.get_my_ipv4 = lambda: LOOPBACK
    import eventlet.wsgi
    from nova import objects

    objects.register_all()
    api = start_nova(auth_url)
    eventlet.wsgi.server(eventlet.listen((LOOPBACK, port)), api)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("service", choices=["keystone", "nova"])
    parser.add_argument("folder", type=Path, help="an empty folder for Keystone's files")
    parser.add_argument("keystone_port", type=int)
    parser.add_argument("nova_port", type=int)
    arguments = parser.parse_args()
    # OpenStack's libraries parse the command line too.
    del sys.argv[1:]

    auth_url = f"http://{LOOPBACK}:{arguments.keystone_port}/v3"
    if arguments.service == "keystone":
        serve_keystone(arguments.folder.resolve(), auth_url, arguments.keystone_port)
    else:
        serve_nova(auth_url, arguments.nova_port)


if __name__ == "__main__":
    main()
