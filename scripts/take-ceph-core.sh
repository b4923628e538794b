#!/usr/bin/env bash
# Takes FOLDER/ceph-idle.core and FOLDER/ceph.core, of an OSD before and after it is given objects to keep in memory,
# and unpacks its debug files into FOLDER/ceph-debug. It needs Debian's ceph-osd and ceph-mon, and
# listens only on loopback.
set -euo pipefail
folder=$(realpath "${1:?usage: $0 FOLDER}")
cluster=$(mktemp -d)
trap 'jobs -p | xargs -r kill -9; rm -rf "$cluster"' EXIT
cd "$cluster"

version=$(dpkg-query -W -f '${Version}' ceph-osd)
apt-get download "ceph-osd-dbg=$version"
dpkg-deb -x ceph-osd-dbg_*.deb "$folder/ceph-debug"

export CEPH_CONF=$cluster/ceph.conf
id=$(cat /proc/sys/kernel/random/uuid) monitor=127.0.0.1:16789
cat >"$CEPH_CONF" <<END
[global]
fsid = $id
mon_host = v1:$monitor
public_addr = 127.0.0.1
auth_cluster_required = none
auth_service_required = none
auth_client_required = none
osd_pool_default_size = 1
osd_objectstore = memstore
memstore_device_bytes = 4G
run_dir = $cluster
log_file = $cluster/\$name.log
mon_data = $cluster/mon
mon_data_avail_crit = 0
osd_data = $cluster/osd
END
mkdir mon osd
monmaptool --create --add a "v1:$monitor" --fsid "$id" monmap
ceph-mon -i a --mkfs --monmap monmap
ceph-mon -i a -f --public-addr "v1:$monitor" &
timeout 60 ceph osd create
ceph-osd -i 0 --mkfs --no-mon-config
ceph-osd -i 0 -f --no-mon-config &
osd=$!
take() {
  gcore -o core "$osd" >/dev/null
  mv "core.$osd" "$folder/$1.core"
}
timeout 60 ceph osd pool create load 32
timeout 120 rados -p load put first "$CEPH_CONF"
take ceph-idle
# This gives a core of 2 GB. Five times the objects give 4 GB, and an OSD as large beside it.
timeout 300 rados -p load bench 240 write -b 1024 --max-objects 30000 --no-cleanup >/dev/null
take ceph
