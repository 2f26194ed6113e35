package declared

import "testing"

func TestMount(t *testing.T) {
	data := said{"mounts": `mount /my\040data ext4 ro` + "\n" + `mount /my\040data xfs rw,nodev`, "space": "free 2097152"}
	judgeRows(t, []row{
		{`mount = "/my data"; type = "xfs"; options = ["nodev"]; min_free = "1GiB"`, data, "pass: xfs is mounted there, with 2 GiB free"},
		{`mount = "/my data"; type = "ext4"; options = "ro"`, data, "fail: its type is xfs; expected ext4; its options are rw,nodev; expected ro too"},
		{`mount = "/my data"; min_free = "3GiB"`, data, "fail: 2 GiB is free; expected at least 3 GiB"},
		{`mount = "/my data"; min_free = "3GiB"`, said{"mounts": data["mounts"], "space": "late"}, "fail: could not look at its free space"},
		{`mount = "/my"`, data, "fail: it is not a mount point"},
	})
}
