#!/bin/sh
# Puts a router's interfaces behind the engine, and takes them out again.
#
#     ports.sh up|down WIRE=LINUX ...       such as: ports.sh up eth0=pg0 eth1=pg1
#
# Each real interface moves into the engine's namespace, so that no frame reaches Linux without passing the
# engine. A veth takes over its name, Ethernet address, MTU, addresses and static routes, so that neither the
# BGP daemon's config nor the neighbours need to change:
#
#     neighbour <==> WIRE [ namespace "passgate": the engine ] LINUX <==> WIRE [ Linux, BGP, controller ]
set -eu

NAMESPACE=passgate

fail() {
  echo "ports.sh: $1" >&2
  exit 2
}

inside() { ip netns exec "$NAMESPACE" "$@"; }

is_inside() { ip -n "$NAMESPACE" link show dev "$1" >/dev/null 2>&1; }

# Prints the `ip` commands that give another interface of this name the same settings.
settings() {
  echo "link set dev $1 address $(cat "/sys/class/net/$1/address") mtu $(cat "/sys/class/net/$1/mtu") up"
  ip -o address show dev "$1" | tr '\\' ' ' | awk -v device="$1" '{
    line = "address replace " $4
    for (at = 5; at <= NF; at++) {
      if ($at ~ /^(peer|brd|metric|scope|valid_lft|preferred_lft)$/) line = line " " $at " " $(at + 1)
      else if ($at == "noprefixroute") line = line " " $at
      else if (index($at, device ":") == 1) line = line " label " $at
    }
    gsub(/sec /, " ", line)
    sub(/sec$/, "", line)
    print line, "dev", device, ($3 == "inet6" ? "nodad" : "")
  }'
  for origin in boot static; do
    for family in 4 6; do
      [ $family = 4 ] && everything=0.0.0.0/0 || everything=::/0
      # `show dev` would miss multipath routes. Some of what `ip` shows, it does not take back.
      ip -o -$family route show table all proto "$origin" | tr '\\\t' '  ' | grep -F " dev $1 " | sed -E "
        s|^default|$everything|
        s/ (linkdown|dead|nhid [0-9]+|(rt_)?(offload|trap)(_failed)?)\b//g
        s/( expires [0-9]+)sec/\1/
        s/^/route replace proto $origin /"
    done
  done | awk '/ via / { last = last $0 "\n"; next } { print } END { printf "%s", last }' # gateways need routes
}

# The engine must see each frame as it is on the wire: whole checksums, and nothing over the MTU.
switch_offloads_off() {
  # A driver may refuse some. The engine warns of those that matter.
  "$@" rx off tx off sg off tso off gso off gro off lro off rx-gro-hw off rxvlan off txvlan off >/dev/null || true
}

up() {
  wire=$1 linux=$2
  before=$(settings "$wire")
  trap 'down "$wire" "$linux"; echo "$before" | ip -force -batch -' EXIT # a failure must not lose them
  mtu=$(cat "/sys/class/net/$wire/mtu")
  ip link set dev "$wire" netns "$NAMESPACE"
  ip link add name "$wire" type veth peer name "$linux" mtu "$mtu" netns "$NAMESPACE"
  echo "$before" | ip -batch -
  switch_offloads_off ethtool -K "$wire"
  for device in "$wire" "$linux"; do
    switch_offloads_off inside ethtool -K "$device"
    inside ip link set dev "$device" up
  done
  # The engine's "too big" messages bear the router's own address, and it hands back packets for other ports.
  sysctl -qw "net/ipv4/conf/$wire/accept_local=1"
  for scope in all "$wire"; do
    sysctl -qw "net/ipv4/conf/$scope/rp_filter=0" "net/ipv4/conf/$scope/send_redirects=0"
  done
  trap - EXIT
}

down() {
  wire=$1 linux=$2
  is_inside "$wire" || return 0
  saved="link set dev $wire up"
  if is_inside "$linux"; then
    saved=$(settings "$wire")
    inside ip link delete dev "$linux"
  fi
  inside ip link set dev "$wire" netns $$
  echo "$saved" | ip -force -batch - || echo "ports.sh: $wire is back, but lacks some of its settings" >&2
}

action=${1:-}
case "$action" in up | down) shift ;; *) fail "usage: ports.sh up|down WIRE=LINUX ..." ;; esac
[ $# -gt 0 ] || fail "name at least one port, such as eth0=pg0"
for port; do
  case "$port" in ?*=?*) ;; *) fail "$port is not WIRE=LINUX, such as eth0=pg0" ;; esac
done

if [ "$action" = up ]; then
  # An interface loses its settings as it moves, so all that can be refused is refused first.
  [ ! -e "/run/netns/$NAMESPACE" ] || fail "the namespace $NAMESPACE exists already: run ports.sh down first"
  command -v ethtool >/dev/null || fail "ethtool is not installed"
  for port; do
    [ -e "/sys/class/net/${port%=*}" ] || fail "there is no interface ${port%=*}"
    # A VLAN on top of it would stay with Linux, and go round the engine.
    for upper in "/sys/class/net/${port%=*}"/upper_*; do
      [ ! -e "$upper" ] || fail "${port%=*} carries ${upper##*/upper_}, so it cannot be a port"
    done
    linux=${port#*=}
    [ ${#linux} -le 15 ] || fail "$linux is too long for an interface's name"
  done
  twice=$(echo "$@" | tr '= ' '\n\n' | sort | uniq -d | head -n 1)
  [ -z "$twice" ] || fail "$twice is named twice"
  ip netns add "$NAMESPACE"
  inside sysctl -qw net.ipv4.ip_forward=0 net.ipv6.conf.default.disable_ipv6=1
  for port; do up "${port%=*}" "${port#*=}"; done
elif [ -e "/run/netns/$NAMESPACE" ]; then
  for port; do down "${port%=*}" "${port#*=}"; done
  # A virtual interface, such as a VLAN, would be destroyed with the namespace.
  left=$(ip -n "$NAMESPACE" -brief link show up | awk -F '[@ ]' '$1 != "lo" { print $1; exit }')
  [ -z "$left" ] || fail "$left is still in the namespace $NAMESPACE: name every port"
  ip netns delete "$NAMESPACE"
fi
