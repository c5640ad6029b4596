#!/bin/sh
# Reserves a core over HTTP, reports on it, renews it and releases it. It needs only curl and sed.
# Set BERTH_HTTP_URL and BERTH_TOKEN to httpUrl and token of ~/.berth/context.json.
set -eu
: "${BERTH_HTTP_URL:?}" "${BERTH_TOKEN:?}"

berth() {
  method=$1 path=$2
  shift 2
  # The token goes through standard input, because other users can read a command's arguments.
  answer=$(echo "Authorization: Bearer $BERTH_TOKEN" |
    curl --silent --show-error --fail-with-body --header @- --header 'Content-Type: application/json' \
      --request "$method" "$@" "$BERTH_HTTP_URL/v1/$path") || {
    echo "$answer" >&2
    return 1
  }
  printf '%s\n' "$answer"
}

# With a key, sending this again cannot make a second reservation.
reservation=$(berth POST reservations --header "Idempotency-Key: curl-$$-$(date +%s)" \
  --data '{ "name": "from-curl", "resources": { "cpu": 1 }, "ttl": "1m" }')
printf '%s\n' "$reservation"
id=$(printf '%s' "$reservation" | sed 's/^{"id":"\([^"]*\)".*/\1/')

berth POST "reservations/$id/report" --data '{ "phase": "running" }'
berth POST "reservations/$id/renew" --data '{ "ttl": "5m" }'
berth DELETE "reservations/$id"
