package state

import (
	"errors"
	"os"
	"path/filepath"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
)

// swapFile is WriteFile for one of many private files that are written at once. It exchanges the new file
// with the old, and the next writer overwrites that one. So the file system need not make and free one for each.
func swapFile(path string, data []byte) error {
	dir := filepath.Dir(path)
	shared, _ := sparesByDir.LoadOrStore(dir, &spares{})
	pool := shared.(*spares)
	pool.join()
	defer pool.leave()
	writers <- struct{}{}
	defer func() { <-writers }()

	spare, err := pool.fill(dir, data)
	if err != nil {
		return Unavailable(path, err)
	}
	exchanged := unix.Renameat2(unix.AT_FDCWD, spare, unix.AT_FDCWD, path, unix.RENAME_EXCHANGE) == nil
	if !exchanged { // There is no old file, or the file system can't exchange.
		err = os.Rename(spare, path)
	}
	if err == nil {
		err = SyncDir(dir)
	}
	switch {
	case err != nil:
		os.Remove(spare)
	case exchanged: // Only now can no crash give the old file its name back.
		pool.put(spare)
	}
	return Unavailable(path, err)
}

// spares are the files of one folder that were exchanged away. The last writer to leave removes them.
type spares struct {
	mu      sync.Mutex
	writers int
	paths   []string
}

var sparesByDir sync.Map // a folder's path → *spares

func (s *spares) join() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writers++
}

func (s *spares) leave() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.writers--
	if s.writers > 0 {
		return
	}
	for _, path := range s.paths {
		os.Remove(path)
	}
	s.paths = nil
}

func (s *spares) put(path string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.paths = append(s.paths, path)
}

func (s *spares) take() (path string, found bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.paths) == 0 {
		return "", false
	}
	path, s.paths = s.paths[0], s.paths[1:]
	return path, true
}

// fill returns a file that holds the data, synced: a spare if there is one, and else a new one.
func (s *spares) fill(dir string, data []byte) (string, error) {
	if path, found := s.take(); found {
		if overwrite(path, data) == nil {
			return path, nil
		}
		os.Remove(path)
	}
	return writeTemp(dir, data, 0o600)
}

func overwrite(path string, data []byte) error {
	file, err := os.OpenFile(path, os.O_WRONLY|syscall.O_NOFOLLOW|syscall.O_NONBLOCK, 0)
	if err != nil {
		return err
	}
	defer file.Close()
	var status unix.Stat_t
	if err := unix.Fstat(int(file.Fd()), &status); err != nil {
		return err
	}
	if status.Nlink != 1 || status.Mode&0o777 != 0o600 {
		return errors.New("the file is not private, or a backup has a hard link to it")
	}
	// Readers take no lock. Linux grants a write lease only on a file that nobody else has open.
	if _, err := unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_WRLCK); err != nil {
		return err
	}
	unix.FcntlInt(file.Fd(), unix.F_SETLEASE, unix.F_UNLCK)
	if _, err := file.Write(data); err != nil {
		return err
	}
	if size := int64(len(data)); size < status.Size {
		if err := file.Truncate(size); err != nil {
			return err
		}
	}
	return file.Sync()
}
