package changes

import (
	"os"
	"path"
	"slices"
)

// Delivery returns the Diff that puts the named files of one folder into another, which
// must exist. None of them lands as an executable. The caller decides whether a file that
// is there now may be replaced; one that appears or changes later is a Conflict.
func Delivery(from, to string, names []string) (*Diff, error) {
	source, err := os.OpenRoot(from)
	if err != nil {
		return nil, err
	}
	defer source.Close()
	dest, err := os.OpenRoot(to)
	if err != nil {
		return nil, err
	}
	defer dest.Close()
	d := &Diff{copy: &Copy{Source: to, Dir: from, before: map[string]entry{}}, after: map[string]entry{}}
	for _, name := range names {
		for ; name != "." && d.after[name].kind == absent; name = path.Dir(name) {
			if err := d.deliver(source, dest, name); err != nil {
				return nil, err
			}
		}
	}
	slices.Sort(d.paths)
	return d, nil
}

func (d *Diff) deliver(source, dest *os.Root, name string) error {
	after, err := inspect(source, name)
	if err != nil {
		return err
	}
	before, err := inspect(dest, name)
	if err != nil {
		return err
	}
	after.mode = 0o644
	if after.kind == folder {
		after.mode = 0o755
	}
	d.copy.before[name], d.after[name] = before, after
	if !before.same(after) {
		d.paths = append(d.paths, name)
	}
	return nil
}
