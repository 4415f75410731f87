#!/bin/bash
# A MySQL server on the lab's network, with the database that OpenMetadata's chart makes for Airflow.
set -euo pipefail
. "$(dirname "$0")/env.sh"
install -d -o "$SHIFT" -g "$SHIFT" "$LAB/mysql"
cat >"$LAB/mysql/init.sql" <<SQL
CREATE DATABASE airflow_db CHARACTER SET utf8mb4 COLLATE utf8mb4_unicode_ci;
CREATE USER airflow_user IDENTIFIED BY 'airflow_pass';
GRANT ALL ON airflow_db.* TO airflow_user;
SQL
mysqld=("$LAB/mysqld/bin/mysqld" --no-defaults --user=root --datadir="$LAB/mysql/data")
in_lab "${mysqld[@]}" --initialize-insecure >"$LAB/log/mysql-init.log" 2>&1
start mysql in_lab "${mysqld[@]}" --bind-address=127.0.0.1 --mysqlx=OFF --socket="$LAB/mysql/socket" \
  --skip-log-bin --innodb-flush-log-at-trx-commit=0 --init-file="$LAB/mysql/init.sql"
wait_for 60 grep -q 'ready for connections' "$LAB/log/mysql.log"
