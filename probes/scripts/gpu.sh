# shellcheck shell=sh
# Reads:  /proc/driver/nvidia/version.
# Writes: nothing.
# Runs:   nvidia-smi.

check_gpu() {
	[ -e /proc/driver/nvidia/version ] && tell gpu-driver loaded
	PATH=$PATH:/usr/local/nvidia/bin:/usr/lib/wsl/lib
	have nvidia-smi || return
	format=--format=csv,noheader,nounits
	# A driver rejects a whole query for one field that it does not know, so the fields are asked apart.
	ask_gpus use gpu=index,memory.free,utilization.gpu &
	ask_gpus errors gpu=index,ecc.errors.uncorrected.volatile.total,retired_pages.pending &
	ask_gpus remap remapped-rows=gpu_bus_id,remapped_rows.pending,remapped_rows.failure &
	for name in throttle event; do ask_gpus slowed gpu=index,clocks_${name}_reasons.active && break; done &
	table=$(nvidia-smi --query-gpu=name,memory.total,driver_version $format 2>&1)
	tell gpu-exit $?
	IFS=$nl
	for line in $table; do collect "$line" 1; done
	tell_list gpus
	wait
}

ask_gpus() {
	table=$(nvidia-smi "--query-$2" "$format") || return
	tell_lines "gpu-$1" "$table"
	flush
}
