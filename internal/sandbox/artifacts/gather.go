package artifacts

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"

	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/tree"
)

// Gather copies the files that wanted accepts from a sandbox's workspace to its staging folder.
// It follows no link. It returns what it took, and the links and special files that it passed over.
func Gather(
	ctx context.Context, workspace, staging string, wanted func(name string) bool, rules Rules,
) (taken, skipped []string, err error) {
	from, err := os.OpenRoot(workspace)
	if err != nil {
		return nil, nil, err
	}
	defer from.Close()
	to, err := os.OpenRoot(staging)
	if err != nil {
		return nil, nil, err
	}
	defer to.Close()
	room := rules.MaxBytes
	err = tree.Walk(ctx, workspace, func(entry tree.Entry) error {
		name := entry.Name
		switch {
		case entry.Mode.IsDir() || !wanted(name):
			return nil
		case !entry.Mode.IsRegular():
			skipped = append(skipped, name)
			return nil
		case entry.Size > room:
			return &Refusal{Why: fmt.Sprintf("the files are over the cap of %s", units.Size(rules.MaxBytes))}
		case len(taken) == rules.MaxCount:
			return &Refusal{Why: fmt.Sprintf("there are over %d files and folders", rules.MaxCount)}
		}
		room -= entry.Size
		taken = append(taken, name)
		return copyFile(from, to, name)
	})
	return taken, skipped, err
}

func copyFile(from, to *os.Root, name string) error {
	source, err := from.Open(name)
	if err != nil {
		return err
	}
	defer source.Close()
	if err := to.MkdirAll(path.Dir(name), 0o700); err != nil {
		return err
	}
	dest, err := to.OpenFile(name, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if errors.Is(err, fs.ErrExist) {
		return &Refusal{Name: name, Why: "is both under $OUT and in the workspace"}
	} else if err != nil {
		return err
	}
	_, err = io.Copy(dest, source)
	return errors.Join(err, dest.Close())
}
