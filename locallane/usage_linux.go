package locallane

import (
	"context"
	"io/fs"
	"strconv"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/lane"
	"github.com/spark-remote/spark-remote/internal/sandbox"
)

const usageTick = 20 * time.Millisecond

// watchUsage adds up the processes in a sandbox's /proc. A plain user has no
// control group to do that, and the kernel's limits are for one process each.
func watchUsage(proc fs.FS, maxMemory int64, maxTasks int) sandbox.Watch {
	return func(ctx context.Context) string {
		for pause := usageTick; sandbox.Sleep(ctx, pause); {
			began := time.Now()
			if cause := overCap(proc, maxMemory, maxTasks); cause != "" {
				return cause
			}
			pause = min(max(usageTick, 10*time.Since(began)), 10*usageTick)
		}
		return ""
	}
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
