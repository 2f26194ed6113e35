package judge

import (
	"testing"

	"github.com/spark-remote/spark-remote/internal/core/evidence"
	"github.com/spark-remote/spark-remote/report"
)

func TestJudgeSystem(t *testing.T) {
	judgeRows(t, "system", []row{
		{"Linux", scene{}, report.Pass, "Debian 12, Linux 6.1.0 x86_64"},
		{"no os-release", scene{facts: hostFacts{"os": absent, "ostype": "Darwin", "osrelease": "23.1.0"}}, report.Pass, "Darwin 23.1.0"},
		{"no uid", scene{facts: hostFacts{"uid": "-1"}}, report.Fail, "uid"},
		{"stuck", scene{stuck: "system"}, report.Fail, "did not answer"},
	})
}

func TestJudgeShell(t *testing.T) {
	noise := evidence.Noise{Lines: 1000, Text: "welcome\nmore"}
	judgeRows(t, "shell", []row{
		{"quiet", scene{}, report.Pass, ""},
		{"noisy", scene{noise: noise}, report.Warn, `1000 lines, which can break scp and rsync: "welcome"`},
		{"zsh", scene{noise: noise, facts: hostFacts{"login-shell": "/usr/bin/zsh"}}, report.Warn, "~/.zshenv"},
		{"cut short", scene{stuck: "shell"}, report.Skip, ""},
	})
}

func TestJudgeTmp(t *testing.T) {
	with := func(key, value string) scene { return scene{facts: hostFacts{key: value}} }
	judgeRows(t, "tmp", []row{
		{"healthy", scene{}, report.Pass, "50 GiB free"},
		{"small but empty", with("tmp-space", "64 64 100 99"), report.Pass, ""},
		{"no fixed inodes", with("tmp-space", "1000000 900000 0 0"), report.Pass, ""},
		{"full", with("tmp-space", "64 0 100 98"), report.Fail, "is full"},
		{"all but full", with("tmp-space", "1000000 8 100 98"), report.Fail, "is full"},
		{"nearly full", with("tmp-space", "1000000 9000 100 98"), report.Warn, "nearly full"},
		{"no inodes", with("tmp-space", "1000000 900000 100 0"), report.Fail, "out of inodes"},
		{"few inodes", with("tmp-space", "1000000 900000 1000 3"), report.Warn, "3 left"},
		{"read-only", with("tmp-mount", "ro,noexec"), report.Fail, "read-only"},
		{"an option that ends in ro", with("tmp-mount", "rw,errors=remount-ro"), report.Pass, ""},
		{"noexec", with("tmp-mount", "rw,noexec"), report.Warn, "noexec"},
		{"not ours", with("tmp-access", "edrx"), report.Fail, "can't write"},
		{"missing", scene{facts: hostFacts{"tmp": "/my tmp", "tmp-access": ""}}, report.Fail, "mkdir -m 1777 '/my tmp'"},
		{"no figures", with("tmp-space", ""), report.Skip, "no figures"},
		{"dead mount", with("tmp-access", absent), report.Warn, "/tmp did not answer"},
		{"df hangs", scene{stuck: "tmp"}, report.Warn, "df /tmp did not answer"},
	})
}

func TestJudgeDisk(t *testing.T) {
	const least = `expect.min_disk_free = "50GiB"`
	df := func(toml, row string) scene { return scene{toml: toml, facts: hostFacts{"disk-space": row}} }
	judgeRows(t, "disk", []row{
		{"just enough", scene{toml: least}, report.Pass, "50 GiB free in /home/agent"},
		{"just too little", df(least, "104857600 52428799 9 9"), report.Fail, "expected at least 50 GiB"},
		{"low", df("", "104857600 1048576 9 9"), report.Warn, "only 1 GiB"},
		{"a small share of a huge disk", df("", "10737418240 104857600 9 9"), report.Pass, ""},
		{"full home", df("", "104857600 0 9 9"), report.Warn, "is full"},
		{"full workspace", df(`workspace = "/srv"`, "104857600 0 9 9"), report.Fail, "is full"},
		{"no inodes", df(least, "104857600 52428800 9 0"), report.Fail, "out of inodes"},
		{"few inodes", df("", "104857600 52428800 1000 1"), report.Warn, "inodes left"},
		{"POSIX, with spaces", df("", "map auto home 4194304 2097152 2097152 50% /my home"), report.Pass, "2 GiB"},
		{"into root's reserve", df("", "/dev/ada0 4194304 4000000 -1024 101% /"), report.Warn, "is full"},
		{"BusyBox's inodes", scene{facts: hostFacts{"disk-space": "tmpfs 4096 0 4096 0% /", "disk-heading": "Filesystem Inodes Used", "disk-inodes": "tmpfs 9 9 0 100% /"}}, report.Warn, "out of inodes"},
		{"more free than there is", df(least, "1 999999999999 9 9"), report.Fail, "can't confirm"},
		{"too big for bytes", df("", "9223372036854775807 9223372036854775807 9 9"), report.Skip, "no usable figures"},
		{"df hangs", scene{stuck: "disk"}, report.Warn, "df /home/agent did not answer"},
		{"df hangs, with an expectation", scene{toml: least, stuck: "disk"}, report.Fail, "df"},
	})
}

func TestJudgeMemory(t *testing.T) {
	const least = `expect.min_memory = "8GiB"`
	judgeRows(t, "memory", []row{
		{"enough", scene{toml: least}, report.Pass, "8 GiB, 4 GiB available"},
		{"too little", scene{toml: least, facts: hostFacts{"memory-total": "8000000"}}, report.Fail, "expected at least 8 GiB"},
		{"the lowest limit binds", scene{toml: least, facts: hostFacts{"memory-limits": "max|1073741824|2147483648|"}}, report.Fail, "1 GiB (a container"},
		{"no limit, in version 1", scene{toml: least, facts: hostFacts{"memory-limits": "9223372036854771712|"}}, report.Pass, "8 GiB,"},
		{"nearly used up", scene{facts: hostFacts{"memory-available": "307200"}}, report.Warn, "only 300 MiB"},
		{"not Linux", scene{facts: hostFacts{"memory-total": absent}}, report.Skip, "/proc/meminfo"},
		{"absurd", scene{toml: least, facts: hostFacts{"memory-total": "9223372036854775807"}}, report.Fail, "can't confirm"},
	})
}

func TestJudgeWorkspace(t *testing.T) {
	const declared = "workspace = \"~/app\"\n"
	access := func(letters string) scene {
		return scene{toml: declared, facts: hostFacts{"workspace-access": letters}}
	}
	judgeRows(t, "workspace", []row{
		{"undeclared", scene{}, report.Skip, "none is declared"},
		{"usable", access("edrwx"), report.Pass, "~/app is writable"},
		{"missing", access(""), report.Fail, "install -d -o agent /home/agent/app"},
		{"a file", access("erw"), report.Fail, "not a folder"},
		{"closed", access("edrw"), report.Fail, "can't enter"},
		{"not writable", access("edrx"), report.Fail, "can't write"},
		{"read-only", scene{toml: declared, facts: hostFacts{"workspace-mount": "ro"}}, report.Fail, "read-only"},
		{"no writes wanted", scene{toml: declared + manifest("filesystem", "temp"), facts: hostFacts{"workspace-access": "edrx"}}, report.Pass, "readable"},
		{"dead mount", scene{toml: declared, stuck: "workspace"}, report.Fail, "did not answer"},
	})
}

func TestJudgeClock(t *testing.T) {
	at := func(reading string) scene { return scene{facts: hostFacts{"clock": reading}} }
	judgeRows(t, "clock", []row{
		{"right", scene{}, report.Pass, "within 300ms"},
		{"the round trip explains it", at("1800000002.300000000"), report.Pass, ""},
		{"ahead", at("1800000002.400000000"), report.Warn, "2.1s ahead"},
		{"behind", at("1799999997.900000000"), report.Warn, "2.1s behind"},
		{"whole seconds explain it", at("1799999997.N"), report.Pass, ""},
		{"a minute", at("1799999940.000000000"), report.Warn, "1m0s behind"},
		{"over a minute", at("1799999939.000000000"), report.Fail, "1m1s behind"},
		{"never set", at("0.000000000"), report.Fail, "behind"},
		{"beyond what a duration holds", at("1099511627776."), report.Fail, "ahead"},
		{"nonsense", at("soon"), report.Warn, "no usable time"},
		{"stuck", scene{stuck: "clock"}, report.Warn, "date did not answer"},
	})
}

func TestJudgeListeners(t *testing.T) {
	const onlySSH = "expect.ports = [22]"
	open := func(toml, list string) scene { return scene{toml: toml, facts: hostFacts{"listeners": list}} }
	judgeRows(t, "listeners", []row{
		{"no expectation", open("", "*:443|0.0.0.0:22|[::]:22|"), report.Pass, "TCP 22, 443"},
		{"as expected", scene{toml: onlySSH}, report.Pass, "22"},
		{"unexpected", open(onlySSH, "0.0.0.0:22|10.0.0.1%eth0:8888|"), report.Fail, "expect.ports=22,8888"},
		{"none expected", scene{toml: "expect.ports = []"}, report.Fail, "0.0.0.0:22"},
		{"inbound none", scene{toml: manifest("inbound", "none")}, report.Fail, "inbound none"},
		{"loopback in every spelling", open(manifest("inbound", "none"), "127.0.0.53%lo:53|[::ffff:127.0.0.1]:1|::1.631|x3500007F:0035|x00000000000000000000000001000000:0016|"), report.Pass, "nothing listens"},
		{"proc", open(onlySSH, "x0100000A:1F90|"), report.Fail, "10.0.0.1:8080"},
		{"netstat", open(onlySSH, ":::22|*.80|"), report.Fail, "[::]:80"},
		{"usually without a login", open("", "0.0.0.0:6379|"), report.Warn, "Redis"},
		{"its cure", open("", "0.0.0.0:6379|"), report.Warn, "restart Redis with bind 127.0.0.1 in redis.conf"},
		{"its cure, if it is unexpected", open(onlySSH, "0.0.0.0:6379|"), report.Fail, "publish 127.0.0.1:6379:6379"},
		{"the same, expected", open("expect.ports = [6379]", "0.0.0.0:6379|"), report.Pass, ""},
		{"the same, public", open(manifest("inbound", "public"), "0.0.0.0:6379|"), report.Pass, ""},
		{"unreadable", open(onlySSH, "0.0.0.0:99999|"), report.Fail, "can't confirm"},
		{"no tool", open("", absent), report.Skip, "neither ss"},
		{"no tool, with an expectation", open(onlySSH, absent), report.Fail, "can't confirm"},
		{"stuck", scene{stuck: "listeners"}, report.Warn, "did not answer"},
	})
}

const twoGPUs = "NVIDIA H100, 81920, 550.54|NVIDIA H100, 81920, 550.54|"

func TestJudgeGPU(t *testing.T) {
	const two = "expect.gpus = 2"
	smi := func(toml, status, said string) scene {
		return scene{toml: toml, facts: hostFacts{"gpu-exit": status, "gpus": said}}
	}
	judgeRows(t, "gpu", []row{
		{"no driver", scene{}, report.Skip, "no NVIDIA driver"},
		{"none, as expected", scene{toml: "expect.gpus = 0"}, report.Pass, "no GPU"},
		{"no driver, two expected", scene{toml: two}, report.Fail, "expected 2 GPUs"},
		{"two", smi(two, "0", twoGPUs), report.Pass, "2 × NVIDIA H100 (80 GiB), driver 550.54"},
		{"one short", smi(two, "0", "NVIDIA H100, 81920, 550.54|"), report.Fail, "expect.gpus=1"},
		{"shared memory", smi("", "0", "NVIDIA GB10, [N/A], 580.82|"), report.Pass, "1 × NVIDIA GB10, driver"},
		{"a warning beside them", smi(two, "0", "WARNING: infoROM is corrupted|"+twoGPUs), report.Pass, "2 ×"},
		{"broken", smi("", "18", "Failed to initialize NVML: Driver/library version mismatch|"), report.Warn, "version mismatch"},
		{"broken, two expected", smi(two, "15", twoGPUs+"GPU is lost|"), report.Fail, "GPU is lost"},
		{"silent", smi(two, "0", ""), report.Fail, "broken"},
		{"no devices", smi("", "6", "No devices were found|"), report.Warn, "finds no GPU"},
		{"a driver without its tool", scene{facts: hostFacts{"gpu-driver": "loaded"}}, report.Warn, "not on the PATH"},
		{"stuck", scene{stuck: "gpu"}, report.Warn, "nvidia-smi did not answer"},
	})
}

func TestJudgeCommands(t *testing.T) {
	const wanted = `expect.commands = ["git", "make"]`
	judgeRows(t, "commands", []row{
		{"none expected", scene{}, report.Skip, ""},
		{"found", scene{toml: wanted}, report.Pass, "git, make"},
		{"missing", scene{toml: wanted, facts: hostFacts{"commands": "yn"}}, report.Fail, "gets: make"},
		{"too few answers", scene{toml: wanted, facts: hostFacts{"commands": "y"}}, report.Fail, "can't confirm"},
		{"stuck", scene{toml: wanted, stuck: "commands"}, report.Fail, "did not answer"},
	})
}

func TestJudgeLeftovers(t *testing.T) {
	judgeRows(t, "leftovers", []row{
		{"none", scene{}, report.Pass, ""},
		{"some", scene{facts: hostFacts{"leftovers": "2"}}, report.Warn, "spark-remote cleanup box"},
		{"uncounted", scene{facts: hostFacts{"leftovers": "-1"}}, report.Skip, ""},
		{"stuck", scene{stuck: "leftovers"}, report.Warn, "did not answer"},
	})
}
