package declared

import "testing"

func TestMount(t *testing.T) {
	const table = `point /my\040data
mount 1 1 / ext4 /dev/a rw
mount 2 1 /my\040data ext4 /dev/b ro
mount 3 2 /my\040data xfs /dev/c rw,nodev`
	with := func(space string) said { return said{"mount_point": table, "space": space} }
	data := with("space 1048576 8192 2048 2048 9 9")
	judgeRows(t, []row{
		{`mount = "/my data"; type = "xfs"; options = ["nodev"]; min_free = "1GiB"`, data, "pass: xfs is mounted there, with 2 GiB free"},
		{`mount = "/my data"; type = "ext4"; options = "ro"`, data, "fail: its type is xfs; expected ext4; its options are rw,nodev; expected ro too"},
		{`mount = "/my data"; source = "/dev/b"`, data, "fail: its source is /dev/c"},
		{`mount = "/my data"; min_free = "3GiB"`, data, "fail: 2 GiB is free; expected at least 3 GiB"},
		{`mount = "/my data"; min_free = "25 %"`, data, "pass"},
		{`mount = "/my data"; min_free = "26%"`, data, "fail: 25.0% (2 GiB) is free; expected at least 26%"},
		{`mount = "/my data"; min_free = "1%"`, with("space 4096 9 9 9 9 0"), "fail: no inode is free"},
		{`mount = "/my data"; min_free = "1%"`, with("space 4096 9 9 9 0 0"), "pass"},
		{`mount = "/my data"; min_free = "3GiB"`, with("late"), "fail: could not look at its free space"},
		{`mount = "/my"`, said{"mount_point": "point /my\nmount 1 1 / ext4 /dev/a rw"}, "fail: it is not a mount point"},
		{`mount = "/nas"`, said{"mount_point": "point /nas\nmount 2 1 /nas autofs systemd-1 rw,direct"}, "fail: it is an automount point"},
	})
}
