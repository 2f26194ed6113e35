package deploy

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spark-remote/spark-remote/internal/base/excerpt"
	"github.com/spark-remote/spark-remote/internal/base/fault"
	"github.com/spark-remote/spark-remote/internal/base/units"
	"github.com/spark-remote/spark-remote/internal/tree"
	"github.com/spark-remote/spark-remote/report"
)

// An archive is a release as a tar file. The same files always give the same bytes.
type archive struct {
	sha256 string
	// spool holds the very bytes that were hashed, so a later edit of the folder changes nothing.
	// It is nil for a dry run.
	spool *os.File
	size  int64

	files    int
	bytes    int64
	tops     map[string]int64 // the size below each name at the top
	leftOut  []string
	included []string // the secret files that --include names
}

const idLength = 16

func (a *archive) id() string { return a.sha256[:idLength] }

func (a *archive) close() {
	if a != nil && a.spool != nil {
		a.spool.Close()
		os.Remove(a.spool.Name()) // Windows could not remove it while it was open.
	}
}

// pack keeps the archive only if it is to be sent.
func pack(ctx context.Context, source *folder, app App, keep bool) (*archive, error) {
	a := &archive{tops: map[string]int64{}, leftOut: source.leftOut}
	hash := sha256.New()
	var out io.Writer = hash
	if keep {
		spool, err := os.CreateTemp("", "spark-remote-release-")
		if err != nil {
			return nil, err
		}
		os.Remove(spool.Name())
		a.spool = spool
		out = io.MultiWriter(hash, spool)
	}
	err := a.write(ctx, out, source)
	if err == nil && a.files == 0 {
		err = fault.New(report.PolicyDenied, fault.Ours("deploy %s --from FOLDER", app.Name),
			"%s holds no file to deploy; build the app first, or name another folder", source.dir)
	}
	if err == nil {
		err = source.requireProgram(app, a.leftOut)
	}
	if err == nil && keep {
		a.size, err = a.spool.Seek(0, io.SeekCurrent)
	}
	a.sha256 = fmt.Sprintf("%x", hash.Sum(nil))
	return a, err
}

func (a *archive) write(ctx context.Context, out io.Writer, source *folder) error {
	defer source.closeParent()
	buffered := bufio.NewWriterSize(out, 256<<10)
	writer := tree.NewArchive(buffered)
	for _, entry := range source.entries {
		if err := ctx.Err(); err != nil {
			return err
		}
		if err := a.add(writer, asReleased(entry), source); err != nil {
			return err
		}
	}
	if err := writer.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

// asReleased drops an entry's time. Only the owner may write, and the owner can always read and remove.
func asReleased(entry tree.Entry) tree.Entry {
	entry.Modified = time.Unix(1, 0)
	entry.Mode = entry.Mode&^0o022 | 0o600
	if entry.Mode.IsDir() {
		entry.Mode |= 0o100
	}
	return entry
}

func (a *archive) add(writer *tree.Archive, entry tree.Entry, source *folder) error {
	if !entry.Mode.IsRegular() {
		return writer.Add(entry, nil)
	}
	file, err := source.open(entry.Name)
	if err != nil {
		return err
	}
	defer file.Close()
	holdsKey, err := source.filter.HoldsSecret(file)
	if err != nil {
		return err
	}
	isNamed := tree.MatchesAny(source.include, entry.Name)
	if isNamed && (holdsKey || source.filter.LeavesOut(entry.Name)) {
		a.included = append(a.included, entry.Name)
	}
	if holdsKey && !isNamed {
		a.leftOut = append(a.leftOut, entry.Name)
		return nil
	}
	err = writer.Add(entry, file)
	if errors.Is(err, tree.ErrChanged) {
		return source.refuse(entry.Name, "changed while it was read")
	}
	top, _, isFolder := strings.Cut(entry.Name, "/")
	if isFolder {
		top += "/"
	}
	a.tops[top] += entry.Size
	a.bytes += entry.Size
	a.files++
	return err
}

func (a *archive) contents() []string {
	var lines []string
	for _, name := range slices.Sorted(maps.Keys(a.tops)) {
		lines = append(lines, fmt.Sprintf("%s (%v)", name, units.Size(a.tops[name])))
	}
	return excerpt.Items(lines, 12)
}
