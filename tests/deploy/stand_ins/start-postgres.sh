set -eu
if [[ ! -e $PGDATA/PG_VERSION ]]; then
  initdb --no-sync --encoding=UTF8 --auth=trust --username="$POSTGRES_USER" --pwfile=<(echo "$POSTGRES_PASSWORD")
  echo 'host all all all scram-sha-256' >>"$PGDATA/pg_hba.conf"
  echo "CREATE DATABASE $POSTGRES_USER" | postgres --single postgres
fi
exec postgres -h '*'
