#!/bin/sh
# Makes the database's password once, in the folder given, so that nobody has to choose or store one.
set -eu
umask 077
cd "$1"
[ -s postgres ] || head -c 24 /dev/urandom | od -An -tx1 | tr -d ' \n' > postgres
echo "*:*:*:moodbase:$(cat postgres)" > pgpass
# The user that the Dockerfile runs moodbase as.
chown 10001 pgpass
