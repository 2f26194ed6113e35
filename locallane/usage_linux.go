package locallane

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/spark-remote/spark-remote/internal/core/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
)

const usageTick = 20 * time.Millisecond

// watchUsage adds up the processes in a sandbox's /proc. A plain user has no
// control group to do that, and the kernel's limits are for one process each.
func watchUsage(inside *os.Root, job *sandbox.Job) (sandbox.Watch, error) {
	proc, _ := fs.Sub(inside.FS(), "proc")
	if _, err := fs.ReadFile(proc, "1/status"); err != nil {
		return nil, fmt.Errorf("its memory can't be watched: %w", err)
	}
	return func(ctx context.Context) string {
		for pause := usageTick; sandbox.Sleep(ctx, pause); {
			began := time.Now()
			if cause := overCap(proc, int64(job.Limits.Memory), job.MaxTasks()); cause != "" {
				return cause
			}
			if (countFiles(inside, "tmp")+countFiles(inside, "dev/shm"))*sandbox.EntryCost > int64(job.Limits.Scratch) {
				return lane.CauseDisk
			}
			pause = min(max(usageTick, 10*time.Since(began)), 10*usageTick)
		}
		return ""
	}, nil
}

// countFiles is for a tmpfs, whose size leaves out the memory of its inodes.
func countFiles(inside *os.Root, mount string) int64 {
	var usage unix.Statfs_t
	unix.Statfs(inside.Name()+"/"+mount, &usage)
	return int64(usage.Files - usage.Ffree)
}

func overCap(proc fs.FS, maxMemory int64, maxTasks int) string {
	var tasks, memory int64
	resident := map[string]int64{}
	entries, _ := fs.ReadDir(proc, ".")
	for _, entry := range entries {
		dir := entry.Name()
		if dir[0] < '0' || dir[0] > '9' {
			continue
		}
		status, _ := fs.ReadFile(proc, dir+"/status")
		threads := sum(status, "Threads")
		// A process whose first thread has left shows its memory under the others.
		if threads > 1 && sum(status, "VmRSS") == 0 {
			if others, _ := fs.Glob(proc, dir+"/task/*"); len(others) > 1 {
				if dir = others[0]; dir == entry.Name()+"/task/"+entry.Name() {
					dir = others[1]
				}
				status, _ = fs.ReadFile(proc, dir+"/status")
			}
		}
		tasks += threads
		resident[dir] = sum(status, "RssAnon", "RssShmem", "VmSwap") << 10
		memory += resident[dir]
	}
	if tasks > int64(maxTasks) {
		return lane.CauseProcesses
	}
	if memory <= maxMemory {
		return ""
	}
	// That sum counts a page again for each fork that shares it. The fair one is slow.
	for dir, size := range resident {
		rollup, err := fs.ReadFile(proc, dir+"/smaps_rollup")
		if fair := sum(rollup, "Pss_Anon", "Pss_Shmem", "SwapPss") << 10; fair > 0 {
			memory -= size - fair
		} else if _, statErr := fs.Stat(proc, dir); err != nil && statErr != nil {
			memory -= size // it has ended meanwhile
		}
	}
	if memory > maxMemory {
		return lane.CauseMemory
	}
	return ""
}

// sum adds the numbers of some "Key: 12 kB" lines.
func sum(file []byte, keys ...string) (total int64) {
	text := string(file)
	for _, key := range keys {
		_, rest, _ := strings.Cut(text, "\n"+key+":")
		line, _, _ := strings.Cut(rest, "\n")
		n, _ := strconv.ParseInt(strings.TrimSpace(strings.TrimSuffix(line, "kB")), 10, 64)
		total += n
	}
	return total
}
