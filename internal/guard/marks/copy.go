package marks

import (
	"os"
	"path"
	"slices"
	"time"

	"github.com/spark-remote/spark-remote/internal/core/store/state"
)

// A Copy is a marked file, and a path at which its contents may land. Both are absolute, and have no link in them.
type Copy struct{ From, To string }

// Exist is false only if no file has ever been marked.
func Exist(home state.Home) bool {
	_, err := os.Stat(directory(home))
	return !isGone(err)
}

// AddCopies marks each landing place for as long as it has the contents that its source has now.
func AddCopies(home state.Home, copies []Copy) error {
	if len(copies) == 0 {
		return nil
	}
	fresh := map[string][]mark{} // by folder
	for _, c := range copies {
		info, err := os.Lstat(c.From)
		if err != nil || !info.Mode().IsRegular() {
			continue
		}
		sum, err := digest(c.From)
		if err != nil {
			return state.Unavailable(c.From, err)
		}
		m := mark{Path: c.To, Bytes: info.Size(), SHA256: sum, Kept: time.Now().Add(landingTime).UTC()}
		fresh[path.Dir(c.To)] = append(fresh[path.Dir(c.To)], m)
	}
	unlock, err := home.Lock(lockName)
	if err != nil {
		return err
	}
	defer unlock()
	for folder, added := range fresh {
		r, err := read(recordPath(home, folder))
		if err != nil {
			return err
		}
		r.dropLapsed()
		r.Folder, r.Files = folder, slices.Concat(r.Files, added)
		if err := write(recordPath(home, folder), r); err != nil {
			return err
		}
	}
	return nil
}
