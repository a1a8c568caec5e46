#!/bin/sh
# Generate ./configure in a checkout. A release archive already has it.
set -eu
cd "$(dirname "$0")"

for need in autoreconf:autoconf automake:automake libtoolize:libtool pkg-config:pkg-config; do
    if ! command -v "${need%:*}" >/dev/null; then
        echo "autogen.sh: ${need%:*} is missing; on Debian or Ubuntu: apt-get install ${need#*:}" >&2
        exit 1
    fi
done
exec autoreconf --install --warnings=all
