//go:build linux || darwin

package checkout

import (
	"os"
	"path"

	"golang.org/x/sys/unix"
)

// A stamper keeps the last folder open, since looking up a whole path takes longer than the rest.
type stamper struct {
	top, folder string
	open        *os.File
}

// stamp is zero for a file that can't be looked at. The name is relative to the top.
func (s *stamper) stamp(name string) stamp {
	folder, base := path.Split(name)
	if s.open == nil || folder != s.folder {
		s.close()
		s.folder = folder
		s.open, _ = os.OpenFile(s.top+"/"+folder, os.O_RDONLY|unix.O_DIRECTORY, 0)
	}
	var now unix.Stat_t
	if s.open == nil || unix.Fstatat(int(s.open.Fd()), base, &now, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return stamp{}
	}
	return stamp{
		uint32(now.Ctim.Sec), uint32(now.Ctim.Nsec), uint32(now.Mtim.Sec), uint32(now.Mtim.Nsec),
		uint32(now.Ino), uint32(now.Size),
	}
}

func (s *stamper) close() {
	if s.open != nil {
		s.open.Close()
	}
}
