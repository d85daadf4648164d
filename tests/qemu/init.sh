#!/bin/busybox sh
# shellcheck shell=dash
# A guest's first process. It takes commands from the second serial line.
/bin/busybox --install -s /bin
export PATH=/tools:/bin
# This shell prefers its own lesser versions to any on the path.
alias ip=/tools/ip tc=/tools/tc
mount -t proc proc /proc
mount -t sysfs sysfs /sys
mount -t devtmpfs dev /dev
echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6
while read -r module; do
	insmod "/modules/$module"
done </modules/order
printf '%s\n' root:x:0:0::/:/bin/sh brant:x:99:99::/:/bin/sh >/etc/passwd
cd /tmp || exit
exec <>/dev/ttyS1 >&0 2>&0
stty raw -echo
echo "@@ 0"
while read -r command; do
	(eval "$command")
	echo "@@ $?"
done
