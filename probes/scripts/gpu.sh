# shellcheck shell=sh
# Reads:  /proc/driver/nvidia/version.
# Writes: nothing.
# Runs:   nvidia-smi.

apart="$apart gpu"

check_gpu() {
	[ -e /proc/driver/nvidia/version ] && tell gpu-driver loaded
	PATH=$PATH:/usr/local/nvidia/bin:/usr/lib/wsl/lib
	have nvidia-smi || return
	table=$(nvidia-smi --query-gpu=name,memory.total,driver_version --format=csv,noheader,nounits 2>&1)
	tell gpu-exit $?
	IFS=$newline
	for line in $table; do collect "$line" 1; done
	tell_list gpus
}
