#!/guest/bin/busybox sh
# shellcheck shell=sh disable=SC3043,SC3045
# Reads:  the host's frames, the kernel's arguments and the image, all inside the guest.
# Writes: the guest's mounts, and its files in memory.
# Runs:   BusyBox applets, /dial, and the command through launch.sh.

# Process 1 of a guest. It runs one command as a plain user, and talks to the host on one stream.
#
# A frame is a line "KIND NUMBER". For job, tar, in, out and err, that many bytes follow.
#   host:   job, tar…, go, in…, eof
#   guest:  hello, ready, out… and err…, exit, then tar… and end for each folder
[ $$ = 1 ] || exit 1
export PATH=/guest/bin

# The kernel hands its own spark_ arguments to us as variables.
channel=${spark_channel:?}
seconds=${spark_seconds:?}
room=${spark_room:?}
has_image=${spark_image:?}

# The host looks for this prefix on the console.
give_up() {
	echo "spark-remote guest: $*" >/dev/console
	reboot -f
}

load_modules() {
	for module in /modules/*; do
		[ ! -e "$module" ] || insmod "$module" || give_up "the module ${module#*-} does not fit this kernel"
	done
}

# await PATTERN sets found to a device, which appears a moment after its driver.
await() {
	for _ in 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20; do
		for found in $1; do [ ! -e "$found" ] || return 0; done
		sleep 0.1
	done
	give_up "no driver for $2"
}

# boot ends by starting this script again, with the channel as its stdin and stdout.
boot() {
	/guest/bin/busybox --install /guest/bin
	mount -t devtmpfs dev /dev || exit 1
	mount -t proc proc /proc || exit 1
	mount -t sysfs sys /sys || exit 1
	echo -1000 >/proc/self/oom_score_adj
	# This holds even if the client is stopped.
	(sleep "$seconds" && give_up 'its lifetime is over') &
	load_modules
	if [ "$channel" = vsock ]; then exec /dial /guest/bin/sh /init serve; fi
	# A port can be opened once it has its name.
	await '/sys/class/virtio-ports/*/name' virtio-serial
	found=${found%/name}
	exec sh /init serve <>"/dev/${found##*/}" >&0
}

# make_root shows the image, or else BusyBox, beside the folders that the command may write.
make_root() {
	local source=/guest name
	if [ "$has_image" = yes ]; then
		source=/image
		await /dev/vda virtio-blk
		mount -t ext4 -o ro,nosuid,nodev /dev/vda /image || give_up 'the rootfs is not an ext4 image'
	fi
	mount -t tmpfs -o mode=0755,size=1m root /root || return
	mount -t tmpfs -o "nosuid,nodev,size=$room,nr_inodes=0" data /data || return
	mkdir /root/dev /root/proc /root/sys /root/tmp /root/workspace /root/out \
		/data/tmp /data/shm /data/workspace /data/out || return
	chown 65534:65534 /data/* || return
	for entry in "$source"/*; do
		name=/root/${entry##*/}
		if [ -e "$name" ]; then
			continue
		elif [ -L "$entry" ]; then
			cp -P "$entry" "$name"
		elif [ -d "$entry" ]; then
			mkdir "$name" || return
			mount --bind "$entry" "$name" || return
		fi
	done
	[ "$has_image" = no ] || chroot /root /bin/sh -c : || give_up 'the rootfs has no working /bin/sh'
	mount --bind /data/tmp /root/tmp || return
	mount --bind /data/workspace /root/workspace || return
	mount --bind /data/out /root/out || return
	mount --bind /safe-dev /root/dev || return
	mount --bind /data/shm /root/dev/shm || return
	mount -t proc proc /root/proc || return
	mount -t sysfs -o ro sys /root/sys || return
	mount -o remount,ro /root || return
	ip link set lo up
}

# take SIZE copies a frame's bytes, and not one more.
take() { dd bs="$1" count=1 iflag=fullblock 2>/dev/null; }

# take_all KIND copies the bytes of each such frame, up to a frame of another kind.
take_all() {
	local kind size
	while read -r kind size && [ "$kind" = "$1" ]; do take "$size" || return; done
}

# send_all KIND SIZE frames its stdin. Two can run at once, so each holds the token on descriptor 9 while it writes.
send_all() {
	local piece="/piece-$1" size
	while dd of="$piece" bs="$2" count=1 ${3:+"$3"} 2>/dev/null && [ -s "$piece" ]; do
		size=$(wc -c <"$piece")
		read -r _ <&9
		echo "$1 $size"
		cat "$piece"
		echo >&9
	done
}

as_user() { nsenter -F -S 65534 -G 65534 "$@"; }

run_command() {
	mkfifo /stdin /stdout /stderr
	chmod 666 /stdin /stdout /stderr
	exec 8<&0
	take_all in <&8 >/stdin &
	send_all out 65536 </stdout &
	local out=$!
	send_all err 65536 </stderr &
	local err=$!
	(
		echo 1000 >/proc/self/oom_score_adj
		exec </stdin >/stdout 2>/stderr 4</job 8<&- 9<&-
		exec env -i /guest/bin/setsid /guest/bin/setpriv --nnp \
			/guest/bin/nsenter -F -r/root -w/root -S 65534 -G 65534 \
			/bin/sh -c "$(cat /launch.sh)" spark-remote
	)
	status=$?
	as_user kill -9 -1 2>/dev/null
	wait "$out" "$err"
}

is_out_of_memory() {
	local key count
	while read -r key count; do
		if [ "$key" = oom_kill ] && [ "$count" != 0 ]; then return 0; fi
	done </proc/vmstat
	[ "$(stat -f -c %a /data)" = 0 ]
}

send_folder() {
	{ tar -C "$1" -cf - . || : >/tar-failed; } | send_all tar 1048576 iflag=fullblock
	if [ -e /tar-failed ]; then
		echo 'end 1'
	else
		echo 'end 0'
	fi
}

serve() {
	local size folders
	echo "hello $(sha256sum </init)"
	make_root || give_up 'its root could not be made'
	mkfifo /token || exit 1
	exec 9<>/token
	echo >&9
	read -r _ size || exit 1
	take "$size" >/job || exit 1
	read -r folders </job || exit 1
	case $folders in
	*workspace*)
		take_all tar | as_user tar -C /data/workspace -xf - || give_up 'the workspace could not be unpacked'
		;;
	*) read -r _ ;;
	esac
	echo 'ready 0'
	run_command
	if is_out_of_memory; then
		echo 'memory 0'
	else
		echo "exit $status"
	fi
	for folder in $folders; do send_folder "/data/$folder"; done
	# The host ends the guest once it has read everything.
	sleep "$seconds"
}

if [ "$1" = serve ]; then
	serve
else
	boot
fi
