#!/usr/bin/env bash
# An S3 server that checks credentials.
source "$(dirname "$0")/common.sh"
isolate "$@"

unset "${!AWS_@}"
export AWS_ENDPOINT_URL=http://127.0.0.1:8333 AWS_DEFAULT_REGION=us-east-1
export AWS_EC2_METADATA_DISABLED=true AWS_SHARED_CREDENTIALS_FILE=/dev/null AWS_CONFIG_FILE=/dev/null
AWS_SECRET_ACCESS_KEY=$(openssl rand -hex 20)
export AWS_ACCESS_KEY_ID=tester AWS_SECRET_ACCESS_KEY
printf '{"identities": [{"name": "tester", "actions": ["Admin"], "credentials": [{"accessKey": "%s", "secretKey": "%s"}]}]}' \
    "$AWS_ACCESS_KEY_ID" "$AWS_SECRET_ACCESS_KEY" >"$WORK/users.json"
serve weed -logdir="$WORK" server -s3 -s3.config="$WORK/users.json" -dir="$WORK" -ip=127.0.0.1 \
    -ip.bind=127.0.0.1 -master.peers=none -master.telemetry=false -master.volumeSizeLimitMB=512 -volume.max=50

put() {
    curl --fail --max-time 15 --aws-sigv4 aws:amz:us-east-1:s3 -H "x-amz-content-sha256: UNSIGNED-PAYLOAD" \
        --user "$AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY" -X PUT "$AWS_ENDPOINT_URL/$1" "${@:2}"
}
retry put embeddings
retry put embeddings/first-object --data written
"$@"
