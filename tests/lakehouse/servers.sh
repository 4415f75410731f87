# Sourced by the scripts that start servers.
. "$(dirname "${BASH_SOURCE[0]}")/pids.sh"
JVM="-XX:+UseSerialGC -XX:TieredStopAtLevel=1 -Xms64m -Xmx512m -Djava.net.preferIPv4Stack=true"

start() { # name port command...
  local name=$1 port=$2; shift 2
  running "$name" && return
  if listens "$port"; then echo "$name: port $port is taken" >&2; exit 1; fi
  setsid nohup "$@" </dev/null >"$STATE/$name.log" 2>&1 &
  record "$name" $!
}
listens() { (: </dev/tcp/127.0.0.1/"$1") 2>/dev/null; } # port
answers() { [ "$(curl -s --noproxy '*' -m 5 -o /dev/null -w '%{http_code}' "$1")" = "$2" ]; } # url status
await() { # name command...
  local deadline=$((SECONDS + 240))
  until "${@:2}" </dev/null >/dev/null 2>&1; do
    if ! running "$1" || ((SECONDS > deadline)); then
      echo "$1 did not start:" >&2; tail -20 "$STATE/$1.log" >&2; exit 1
    fi
    sleep 0.3
  done
  echo "$1 ready after ${SECONDS}s"
}
