package locallane

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/spark-remote/spark-remote/internal/sandbox"
)

// Many tools fail without a name for their user, or for loopback.
const (
	passwdFile = "nobody:x:65534:65534:nobody:/tmp:/bin/sh\n"
	groupFile  = "nogroup:x:65534:\n"
	hostsFile  = "127.0.0.1 localhost sandbox\n::1 localhost\n"
)

// setLimits runs inside, where the count of processes is the sandbox's alone.
// dash has its own letter for that one.
const setLimits = `ulimit -c 0 || exit 125
ulimit -d "$1" || exit 125
ulimit -f "$2" || exit 125
ulimit -u "$3" 2>/dev/null || ulimit -p "$3" || exit 125
shift 3`

// arguments is the whole boundary. Descriptor 3 is for bubblewrap's report, and
// 4 to 7 hold the filter and the three files above.
func arguments(job *sandbox.Job, mounts []sandbox.Mount) []string {
	args := strings.Fields(`--unshare-user --unshare-pid --unshare-net --unshare-ipc --unshare-uts
			--unshare-cgroup-try --disable-userns
		--uid 65534 --gid 65534 --cap-drop ALL --hostname sandbox --die-with-parent --new-session --as-pid-1
		--info-fd 3 --seccomp 4 --ro-bind /usr /usr --proc /proc --dev /dev
		--perms 0644 --file 5 /etc/passwd --perms 0644 --file 6 /etc/group --perms 0644 --file 7 /etc/hosts --clearenv`)
	for _, variable := range append([]string{"PATH=" + searchPath(os.Getenv("PATH"))}, job.Env...) {
		name, value, _ := strings.Cut(variable, "=")
		args = append(args, "--setenv", name, value)
	}
	for _, path := range []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64"} {
		if target, err := os.Readlink(path); err == nil {
			args = append(args, "--symlink", target, path)
		} else {
			args = append(args, "--ro-bind-try", path, path)
		}
	}
	// On NixOS, /bin/sh leads there.
	args = append(args, "--ro-bind-try", "/nix/store", "/nix/store")
	// Of /etc, only what finds programs, libraries and certificate authorities.
	systemFiles := []string{
		"/etc/alternatives", "/etc/ld.so.cache", "/etc/ssl/certs",
		"/etc/ca-certificates/extracted", "/etc/pki/tls/certs", "/etc/pki/ca-trust/extracted",
	}
	for _, path := range systemFiles {
		args = append(args, "--ro-bind-try", path, path)
	}
	args = append(args, "--size", strconv.FormatInt(int64(job.Limits.Scratch), 10), "--tmpfs", "/tmp",
		"--size", strconv.Itoa(sandbox.SharedMemory), "--tmpfs", "/dev/shm")
	// None of these lies inside a writable one, where a link could redirect it.
	for _, mount := range mounts {
		if mount.Writable {
			args = append(args, "--bind", mount.Source, mount.Target)
		} else {
			args = append(args, "--ro-bind", mount.Source, mount.Target)
		}
	}
	args = append(args, "--remount-ro", "/dev", "--remount-ro", "/proc", "--remount-ro", "/", "--chdir", job.Dir, "--")
	return append(args, job.SupervisorArgv(setLimits,
		withinOurs(unix.RLIMIT_DATA, int64(job.Limits.HardData()), 1024),
		withinOurs(unix.RLIMIT_FSIZE, job.MaxFileSize(), 512),
		withinOurs(unix.RLIMIT_NPROC, int64(job.Limits.HardProcesses()), 1))...)
}

// withinOurs gives a limit in ulimit's units. It can't lie above this process's own.
func withinOurs(resource int, limit int64, unit uint64) string {
	ours := unix.Rlimit{Max: unix.RLIM_INFINITY}
	unix.Getrlimit(resource, &ours)
	return strconv.FormatUint(min(uint64(limit), ours.Max)/unit, 10)
}

// searchPath keeps the caller's folders that exist inside, such as /usr/local/go/bin.
func searchPath(callers string) string {
	var kept []string
	for _, folder := range append(filepath.SplitList(callers), "/usr/local/bin", "/usr/bin", "/bin") {
		// A Nix profile is a link into the store.
		if real, _ := filepath.EvalSymlinks(folder); strings.HasPrefix(real, "/nix/store/") {
			folder = real
		}
		folder = filepath.Clean(folder)
		isSystem := strings.HasPrefix(folder, "/usr/") || strings.HasPrefix(folder, "/nix/store/") || folder == "/bin"
		if isSystem && !slices.Contains(kept, folder) {
			kept = append(kept, folder)
		}
	}
	return strings.Join(kept, ":")
}
