"""Troupe follows S3's protocol and AWS's configuration, against mocks on loopback.

usage: s3_cases.py TROUPE CASE
"""

import base64
import hashlib
import json
import os
import re
import subprocess
import sys
import zlib
from datetime import UTC, datetime, timedelta
from pathlib import Path

from s3_mock import MockS3, Response, make_error
from support import main, troupe

ROWS = b"user,item\n" + b"".join(b"%d,%d\n" % (row % 5, row) for row in range(10))
JOB = "data: {format: csv, train: 's3://bucket/_logs/', test: {last: 1}}\nmodel: {two_tower: {}}\n"
KEYS = {"AWS_ACCESS_KEY_ID": "user-key", "AWS_SECRET_ACCESS_KEY": "user-secret"}


def start_mock(directory, **variables):
    """Leaves no variable by which Troupe could reach anything else."""
    mock = MockS3({f"bucket/_logs/day{day}.csv": ROWS for day in range(3)})
    for name in [name for name in os.environ if name.startswith(("AWS_", "XDG_"))]:
        del os.environ[name]
    os.environ.update(AWS_ENDPOINT_URL=mock.url, AWS_EC2_METADATA_DISABLED="true", **variables)
    os.environ.update(HOME=str(directory), no_proxy="127.0.0.1", TROUPE_S3_RETRY_SECONDS="2")
    os.chdir(directory)
    Path("job.yaml").write_text(JOB)
    return mock


def validate_job(*options, status=0):
    return troupe(
        "validate",
        "job.yaml",
        "--set",
        f"data.cache={os.urandom(4).hex()}",
        *options,
        status=status,
    )


def get_signer(request):
    """The access key, the region and the token."""
    match = re.search(r"Credential=([^/]+)/\d+/([^/]+)/", request.headers.get("authorization", ""))
    return (
        *(match.groups() if match else (None, None)),
        request.headers.get("x-amz-security-token"),
    )


def truncated_listings(directory):
    mock = start_mock(directory)
    for gives_tokens, honours_position in ((1, 1), (0, 1), (1, 0), (0, 0)):

        def list_one_key(request, gives_tokens=gives_tokens, honours_position=honours_position):
            if "list-type" not in request.query:
                return None
            position = request.query.get("continuation-token", request.query.get("start-after", ""))
            keys = [key for key in mock.list_keys(request) if key > position * honours_position]
            more = f"<IsTruncated>{str(len(keys) > 1).lower()}</IsTruncated>"
            if gives_tokens and len(keys) > 1:
                more += f"<NextContinuationToken>{keys[0]}</NextContinuationToken>"
            return mock.format_page(request, keys[:1], more)

        mock.intercept = list_one_key
        output = validate_job(status=0 if honours_position else 2)
        assert ("25 samples an epoch" if honours_position else "is truncated") in output, output


def overlapping_splits(directory):
    start_mock(directory)
    output = validate_job("--set", "data.test=s3://bucket/_logs/day2.csv", status=2)
    assert "s3://bucket/_logs/day2.csv is in both" in output, output


def regions(directory):
    mock = start_mock(directory, **KEYS)
    for redirect in (
        make_error(301, "PermanentRedirect", x_amz_bucket_region="eu-north-1"),
        Response(
            400,
            b"<Error><Code>AuthorizationHeaderMalformed</Code><Region>eu-north-1</Region></Error>",
        ),
    ):
        mock.requests.clear()
        mock.intercept = lambda request, redirect=redirect: (
            None if get_signer(request)[1] == "eu-north-1" else redirect
        )
        validate_job()
        assert [get_signer(request)[1] for request in mock.requests].count("us-east-1") == 1


def format_credentials(name, token_field="Token", minutes=60):
    expiration = (datetime.now(UTC) + timedelta(minutes=minutes)).strftime("%Y-%m-%dT%H:%M:%SZ")
    fields = {"AccessKeyId": name, "SecretAccessKey": "s", token_field: f"{name}-token"}
    return json.dumps({"Version": 1, "Expiration": expiration, **fields})


def answer_as_credential_services(request):
    if request.path == "latest/api/token":
        return Response(200, b"session")
    if request.headers.get("x-aws-ec2-metadata-token") == "session":
        is_role = request.path.endswith("security-credentials/role")
        return Response(200, format_credentials("instance").encode() if is_role else b"role")
    if request.headers.get("authorization") == "pod-token":
        return Response(200, format_credentials("container").encode())
    if b"RoleArn=arn%3Arole&" in request.body and b"WebIdentityToken=pod-token" in request.body:
        fields = json.loads(format_credentials("web", "SessionToken"))
        text = "".join(f"<{name}>{value}</{name}>" for name, value in fields.items())
        return Response(200, f"<Result><Credentials>{text}</Credentials></Result>".encode())
    return make_error(403, "AccessDenied")


def credential_chain(directory):
    """Each source in turn takes precedence over those before it."""
    mock, services = start_mock(directory), MockS3()
    outages = [make_error(503, "SlowDown")]
    services.intercept = lambda request: (
        outages.pop()
        if "authorization" in request.headers and outages
        else answer_as_credential_services(request)
    )

    def expect_signer(*expected, **variables):
        os.environ.update(variables)
        mock.requests.clear()
        validate_job()
        assert set(map(get_signer, mock.requests)) == {expected}, mock.requests

    Path("token").write_text("pod-token\n")
    expect_signer(None, None, None)
    os.environ.update(AWS_EC2_METADATA_SERVICE_ENDPOINT=services.url)
    expect_signer("instance", "us-east-1", "instance-token", AWS_EC2_METADATA_DISABLED="false")
    os.environ.update(AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE="token")
    expect_signer(
        "container", "us-east-1", "container-token", AWS_CONTAINER_CREDENTIALS_FULL_URI=services.url
    )

    Path(".aws").mkdir()
    Path("issued").write_text(format_credentials("process", "SessionToken"))
    Path(".aws/config").write_text(
        "[default]\r\nregion = ap-south-1\r\ns3 =\r\n  region = nested\r\n"
        "credential_process = cat issued\r\n[profile  'work' ]\r\nregion=sa-east-1\r\n"
        "[profile sso]\r\nsso_session = company\r\n"
    )
    expect_signer("process", "ap-south-1", "process-token")
    Path(".aws/credentials").write_text(
        "# old: key\n[work]\naws_access_key_id = work\naws_secret_access_key = s==\n"
    )
    expect_signer("work", "sa-east-1", None, AWS_PROFILE="work")
    Path("aws").write_text(
        '#!/bin/sh\n[ "$AWS_PROFILE $2" = "sso export-credentials" ] && cat issued'
    )
    Path("aws").chmod(0o755)
    path = f"{directory}:{os.environ['PATH']}"
    expect_signer("process", "us-east-1", "process-token", AWS_PROFILE="sso", PATH=path)
    os.environ.update(AWS_ENDPOINT_URL_STS=services.url, AWS_ROLE_ARN="arn:role")
    expect_signer("web", "us-east-1", "web-token", AWS_WEB_IDENTITY_TOKEN_FILE="token")
    expect_signer("user-key", "us-east-1", None, **KEYS)
    os.environ.update(AWS_PROFILE="missing")
    assert "profile `missing`" in validate_job(status=2)


def renewed_credentials(directory):
    mock = start_mock(directory)
    Path(".aws").mkdir()
    Path(".aws/config").write_text("[default]\ncredential_process = cat issued\n")
    Path("issued").write_text(format_credentials("first", "SessionToken"))

    def expire_at_first_upload(request):
        if request.method != "PUT" or get_signer(request)[0] == "second":
            return None
        Path("issued").write_text(format_credentials("second", "SessionToken"))
        return make_error(400, "ExpiredToken")

    mock.intercept = expire_at_first_upload
    troupe("run", "job.yaml", "--out", "s3://bucket/run")
    assert "bucket/run/summary.json" in mock.objects
    mock.intercept = lambda request: None
    os.environ.update(AWS_CREDENTIAL_EXPIRATION="2031-01-01T00:00:00Z", **KEYS)
    assert "expire at 2031" in troupe("run", "job.yaml", "--out", "s3://bucket/other")


def foreign_endpoints(directory):
    own = start_mock(directory, AWS_SESSION_TOKEN="user-token", **KEYS)
    foreign = MockS3(own.objects)

    def validate_with_store(container, connection, status=0):
        own.requests.clear()
        foreign.requests.clear()
        store = {
            "type": "mount_cos",
            "training_data": {"container": container},
            "connection": connection,
        }
        output = validate_job("--set", f"data_stores={json.dumps([store])}", status=status)
        return output, set(map(get_signer, own.requests)), set(map(get_signer, foreign.requests))

    user = {("user-key", "us-east-1", "user-token")}
    store = {"auth_url": foreign.url, "user_name": "store-key", "password": "p"}
    assert validate_with_store("bucket", store)[1:] == (set(), {("store-key", "us-east-1", None)})
    assert validate_with_store("other", store)[1:] == (user, set())
    assert validate_with_store("bucket", {"auth_url": foreign.url})[2] == {(None, None, None)}
    assert validate_with_store("bucket", {"user_name": "user-key"})[1] == user
    output, *signers = validate_with_store(
        "bucket", {"auth_url": foreign.url, "user_name": "user-key"}, 2
    )
    assert "TROUPE_STORE_0_PASSWORD" in output and signers == [set(), set()], output
    assert "S3 region" in validate_with_store("bucket", {"region": "other.invalid/"}, 2)[0]


def checksums(directory):
    mock = start_mock(directory, **KEYS)
    troupe("run", "job.yaml", "--out", "s3://bucket/run")
    uploads = [request for request in mock.requests if request.method == "PUT" and request.body]
    assert len(uploads) > 10
    for request in uploads:
        assert (
            base64.b64decode(request.headers["content-md5"]) == hashlib.md5(request.body).digest()
        )
        assert request.headers["x-amz-content-sha256"] == hashlib.sha256(request.body).hexdigest()

    # The CRCs of "123456789" are their standard check values.
    mock.objects["bucket/_logs/_digits"] = b"123456789"
    for path, name, digest in (
        ("day1.csv", "crc32", zlib.crc32(ROWS).to_bytes(4)),
        ("_digits", "crc32c", bytes.fromhex("e3069283")),
        ("_digits", "crc64nvme", bytes.fromhex("ae8b14860a799888")),
        ("day1.csv", "sha256", hashlib.sha256(ROWS).digest()),
        ("day1.csv", None, None),
    ):
        for bad_count, status in ((1, 0), (9, 2)):
            flips = [1] * bad_count

            def alter_download(request, path=path, name=name, digest=digest, flips=flips):
                if not request.path.endswith(path):
                    return None
                response = mock.answer(request)
                if name:
                    response.headers = {f"x-amz-checksum-{name}": base64.b64encode(digest).decode()}
                if flips and flips.pop():
                    response.body = response.body.replace(b"4", b"3")
                return response

            mock.intercept = alter_download
            output = validate_job(status=status)
            assert status == 0 or "does not match the checksum" in output, output


def lost_responses(directory):
    mock = start_mock(directory, **KEYS)
    lost_paths = set()

    def lose_completion(request):
        if (
            request.method != "POST"
            or "uploadId" not in request.query
            or request.path in lost_paths
        ):
            return None
        lost_paths.add(request.path)
        mock.answer(request)
        return make_error(503, "SlowDown")

    mock.intercept = lose_completion
    tower = "model.two_tower={width: 8, user: {layers: [dense: 2000, dense: 2000, dense: 8]}}"
    troupe("run", "job.yaml", "--set", tower, "--out", "s3://bucket/run")
    assert lost_paths
    troupe("recommend", "s3://bucket/run")

    # As if the run had been killed during its first upload.
    kept = sorted(path for path in mock.objects if "/catalogue/" in path)[:3]
    for path in [path for path in mock.objects if "/run/" in path and "/starts/" not in path]:
        if path not in kept:
            del mock.objects[path]
    troupe("run", "job.yaml", "--out", "s3://bucket/run", "--resume")
    troupe("recommend", "s3://bucket/run")


def refused_checkpoints(directory):
    """A cluster whose credentials expire keeps its model on the local disk."""
    mock = start_mock(directory, **KEYS)
    has_expired = []

    def expire_at_first_checkpoint(request):
        if ".shard" in request.path:
            has_expired.append(True)
        return make_error(400, "ExpiredToken") if has_expired else None

    mock.intercept = expire_at_first_checkpoint
    command = [sys.argv[1], "node", "job.yaml", "--insecure", "--out", "s3://bucket/run"]
    command += ["--set", "cluster.workers=1", "--bind", "127.0.0.1", "--advertise", "127.0.0.1"]
    nodes = [
        subprocess.Popen([*command, "--role", role], stderr=subprocess.PIPE, text=True)
        for role in ("coordinator", "shard", "worker")
    ]
    try:
        outputs = [node.communicate(timeout=120)[1] for node in nodes]
    finally:
        for node in nodes:
            node.kill()
    assert nodes[0].returncode == 3, outputs
    mock.intercept = lambda request: None
    assert "recall@20" in troupe("eval", outputs[0].split("the results are in ")[1].strip())


main(globals())
