"""Real servers on loopback, each with its data in a temporary folder."""

import json
import os
import secrets
import shutil
import signal
import subprocess
import tempfile
import uuid
from contextlib import suppress
from pathlib import Path

import httpx
import psycopg
import pytest
import redis

from tests.support.waiting import free_port, is_listening, until


def program(name, package):
    """Its path. A missing one skips the test, but fails it in CI."""
    debian = sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True)
    found = shutil.which(name, path=os.pathsep.join([os.environ["PATH"], *debian, "/usr/sbin"]))
    if found is None:
        lacking(f"{name} is not on PATH; install {package}.")
    return found


def lacking(reason):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(reason)


class Server:
    """As a context, it starts and stops. It may be stopped and started in between, on the same port and data."""

    stop_signal = signal.SIGKILL
    user = None

    def __init__(self):
        self.port = free_port()
        self.password = secrets.token_hex(12)
        self.process = None

    def __enter__(self):
        # Not pytest's folder, which another user cannot enter.
        self.folder = Path(tempfile.mkdtemp(prefix="chaoscast-test-"))
        try:
            self.prepare()
            self.start()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        self.stop()
        shutil.rmtree(self.folder)

    def prepare(self):
        pass

    def answers(self):
        return True

    def start(self):
        log_file = self.folder / "log"
        with log_file.open("a") as log:
            self.process = subprocess.Popen(self.command(), stdout=log, stderr=log, cwd=self.folder, user=self.user)

        def is_up():
            assert self.process.poll() is None, log_file.read_text()
            return is_listening(self.port) and self.answers()

        until(is_up, f"{type(self).__name__} to start")

    def stop(self):
        if self.process is not None and self.process.poll() is None:
            self.process.send_signal(self.stop_signal)
            self.process.wait()


class Postgres(Server):
    stop_signal = signal.SIGQUIT  # as abrupt as a crash, but it takes its children along
    user = "nobody" if os.geteuid() == 0 else None  # it refuses to run as root

    def prepare(self):
        self.bin = Path(program("initdb", "postgresql")).resolve().parent
        if self.user:
            shutil.chown(self.folder, self.user)
        (self.folder / "password").write_text(self.password)
        options = ["--username=chaoscast", "--pwfile=password", "--auth=password", "--encoding=UTF8", "--locale=C"]
        command = [self.bin / "initdb", "--no-sync", *options, "data"]
        subprocess.run(command, cwd=self.folder, user=self.user, check=True, capture_output=True)

    def command(self):
        return [self.bin / "postgres", "-D", "data", "-h", "127.0.0.1", "-p", str(self.port), "-k", "", "-F"]

    def url(self, database="postgres"):
        return f"postgresql://chaoscast:{self.password}@127.0.0.1:{self.port}/{database}"

    def answers(self):
        with suppress(psycopg.OperationalError), psycopg.connect(self.url()):
            return True

    def new_database(self, name=None):
        """Returns its URL."""
        name = name or f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def drop_database(self, url):
        """Its files are much cheaper to delete before the system has written them to the disk."""
        with psycopg.connect(self.url(), autocommit=True) as connection:
            connection.execute(f"DROP DATABASE {url.rpartition('/')[2]} WITH (FORCE)")


class PgBouncer(Server):
    """In its strictest usual mode: each transaction may get another of a few server connections."""

    user = Postgres.user

    def __init__(self, postgres):
        super().__init__()
        self.postgres, self.password = postgres, postgres.password

    def prepare(self):
        if self.user:
            shutil.chown(self.folder, self.user)
        (self.folder / "users").write_text(f'"chaoscast" "{self.password}"\n')
        (self.folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={self.postgres.port}\n"
            f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {self.port}\nunix_socket_dir =\n"
            "auth_type = plain\nauth_file = users\npool_mode = transaction\nserver_round_robin = 1\n"
        )

    def command(self):
        return [program("pgbouncer", "pgbouncer"), "pgbouncer.ini"]

    def new_database(self):
        return self.postgres.new_database().replace(f":{self.postgres.port}/", f":{self.port}/")


class Nginx(Server):
    """A reverse proxy. `directives` go into its one `location`, and it answers 503 while the file `broken` exists."""

    def __init__(self, upstream_port, directives=""):
        super().__init__()
        self.directives = f"proxy_pass http://127.0.0.1:{upstream_port}; {directives}"
        self.url = f"http://127.0.0.1:{self.port}"

    def prepare(self):
        self.broken = self.folder / "broken"
        folders = "".join(f"{kind}_temp_path {kind};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
        location = f"location / {{ if (-f {self.broken}) {{ return 503; }} {self.directives} }}"
        (self.folder / "nginx.conf").write_text(
            "daemon off; master_process off; pid pid; events {}"
            f"http {{ access_log access; client_max_body_size 0; {folders}"
            f"server {{ listen 127.0.0.1:{self.port}; {location} }} }}"
        )

    def command(self):
        return [program("nginx", "nginx"), "-p", self.folder, "-c", "nginx.conf", "-e", "stderr"]

    def refusals(self):
        return (self.folder / "access").read_text().count('" 503 ')


class Redis(Server):
    databases = 0

    def command(self):
        options = ["--bind", "127.0.0.1", "--port", str(self.port), "--requirepass", self.password, "--save", ""]
        return [program("redis-server", "redis-server"), *options]

    @property
    def url(self):
        return f"redis://:{self.password}@127.0.0.1:{self.port}/0"

    def answers(self):
        with suppress(redis.ConnectionError), redis.from_url(self.url) as client:
            return client.ping()

    def new_database(self):
        """The URL of one that no other test's workers listen to."""
        self.databases += 1
        return f"{self.url.removesuffix('/0')}/{self.databases}"

    def wipe(self):
        with redis.from_url(self.url) as client:
            client.flushall()


class TlsRedis(Redis):
    """Its self-signed certificate is for the name localhost, and not for the address."""

    def prepare(self):
        self.certificate = self.folder / "certificate"
        command = [program("openssl", "openssl"), "req", "-x509", "-nodes", "-keyout", "key", "-out", self.certificate]
        command += ["-newkey", "rsa:2048", "-subj", "/CN=localhost", "-addext", "subjectAltName=DNS:localhost"]
        subprocess.run(command, cwd=self.folder, check=True, capture_output=True)

    def command(self):
        files = ["--tls-cert-file", self.certificate, "--tls-key-file", "key", "--tls-auth-clients", "no"]
        return [*super().command(), "--port", "0", "--tls-port", str(self.port), *files]

    @property
    def url(self):
        return f"rediss://:{self.password}@localhost:{self.port}/0?ssl_ca_certs={self.certificate}"


class S3(Server):
    """SeaweedFS, with one bucket."""

    def prepare(self):
        self.ports = {part: free_port() for part in ("master", "volume", "filer")} | {"s3": self.port}
        key = {"accessKey": "chaoscast", "secretKey": self.password}
        identity = {"name": "chaoscast", "credentials": [key], "actions": ["Admin", "Read", "Write", "List"]}
        (self.folder / "s3.json").write_text(json.dumps({"identities": [identity]}))

    def command(self):
        return [
            *(program("weed", "seaweedfs"), "server", "-dir=.", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=64", "-volume.max=30"),
            *("-volume.minFreeSpace=0", "-filer.localSocket=filer.sock"),
            *("-s3", "-s3.config=s3.json", "-s3.port.iceberg=0", "-s3.localSocket=s3.sock"),
            *(f"-{part}.port={port}" for part, port in self.ports.items()),
            *(f"-{part}.port.grpc={free_port()}" for part in self.ports),
        ]

    def answers(self):
        """Writing through the filer makes the bucket, and works only once there is a volume."""
        with suppress(httpx.TransportError):
            url = f"http://127.0.0.1:{self.ports['filer']}/buckets/arrays/probe"
            return httpx.put(url, content=bytes(4096), trust_env=False, timeout=30).is_success

    def new_prefix(self):
        """The variables that give a service a place of its own in the bucket."""
        return {
            "CHAOSCAST_ARRAYS_URL": f"s3://arrays/{uuid.uuid4().hex}",
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{self.port}",
            "AWS_ALLOW_HTTP": "true",
            "AWS_ACCESS_KEY_ID": "chaoscast",
            "AWS_SECRET_ACCESS_KEY": self.password,
        }
