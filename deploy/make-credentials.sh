#!/bin/sh
# Usage: make-credentials.sh FOLDER UID
# Writes a random password for PostgreSQL unless there is one, and a libpq password file that only UID reads.
set -eu
cd "$1"
umask 077

if [ ! -s password ]; then
    od -An -N24 -tx1 /dev/urandom | tr -d ' \n' > password.new
    mv password.new password
fi
printf 'database:*:*:pinnpoint:%s\n' "$(cat password)" > pgpass.new
chown "$2" pgpass.new
mv pgpass.new pgpass
